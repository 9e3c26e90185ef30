package token

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// Info is what may be shown of a stored token.
type Info struct {
	ID          string    `json:"id"`
	Expires     time.Time `json:"expires,omitzero"`
	Description string    `json:"description,omitempty"`
}

// Create stores a new token that lasts for ttl, or for ever if that is 0. It
// returns once the token has signed cluster-info, so that it works at once.
func Create(ctx context.Context, client kubernetes.Interface, ttl time.Duration, description string) (Token, ClusterInfo, error) {
	token, err := Generate()
	if err != nil {
		return Token{}, ClusterInfo{}, err
	}
	data := map[string]string{
		bootstrapapi.BootstrapTokenIDKey:               token.ID,
		bootstrapapi.BootstrapTokenSecretKey:           token.secret,
		bootstrapapi.BootstrapTokenUsageSigningKey:     "true",
		bootstrapapi.BootstrapTokenUsageAuthentication: "true",
		bootstrapapi.BootstrapTokenExtraGroupsKey:      cluster.BootstrapGroup,
		bootstrapapi.BootstrapTokenDescriptionKey:      description,
	}
	if ttl > 0 {
		data[bootstrapapi.BootstrapTokenExpirationKey] = time.Now().Add(ttl).UTC().Format(time.RFC3339)
	}
	if _, err := client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: bootstraputil.BootstrapTokenSecretName(token.ID)},
		Type:       bootstrapapi.SecretTypeBootstrapToken,
		StringData: data,
	}, metav1.CreateOptions{}); err != nil {
		return Token{}, ClusterInfo{}, fmt.Errorf("storing the token: %w", err)
	}

	var info ClusterInfo
	var lastErr error
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 15*time.Second, true, func(context.Context) (bool, error) {
		if info, lastErr = FetchClusterInfo(ctx, client); lastErr == nil {
			lastErr = info.Verify(token)
		}
		return lastErr == nil, nil
	}); err != nil {
		return Token{}, ClusterInfo{}, errors.Join(
			fmt.Errorf("the new token did not become usable (%w); check `nacelle status`", lastErr),
			Delete(context.WithoutCancel(ctx), client, token.ID))
	}
	return token, info, nil
}

// List returns the stored tokens, without their secrets.
func List(ctx context.Context, client kubernetes.Interface) ([]Info, error) {
	secrets, err := client.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx,
		metav1.ListOptions{FieldSelector: "type=" + string(bootstrapapi.SecretTypeBootstrapToken)})
	if err != nil {
		return nil, err
	}
	tokens := []Info{}
	for _, secret := range secrets.Items {
		tokens = append(tokens, Info{
			ID:          string(secret.Data[bootstrapapi.BootstrapTokenIDKey]),
			Expires:     expiryOf(&secret),
			Description: string(secret.Data[bootstrapapi.BootstrapTokenDescriptionKey]),
		})
	}
	return tokens, nil
}

// Remaining returns how long a token that expires is still valid: 0 if it is gone.
func Remaining(ctx context.Context, client kubernetes.Interface, token Token) (time.Duration, error) {
	secret, err := client.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, bootstraputil.BootstrapTokenSecretName(token.ID), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return max(0, time.Until(expiryOf(secret))), nil
}

func expiryOf(secret *corev1.Secret) time.Time {
	expires, _ := time.Parse(time.RFC3339, string(secret.Data[bootstrapapi.BootstrapTokenExpirationKey]))
	return expires
}

// Delete revokes a token. Nodes that joined with it are not affected.
func Delete(ctx context.Context, client kubernetes.Interface, id string) error {
	err := client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, bootstraputil.BootstrapTokenSecretName(id), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no token %s; see `nacelle token list`", id)
	}
	return err
}
