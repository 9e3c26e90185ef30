package joinable

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
)

// ErrObjectsMissing is the one obstacle that Objects is sure to remove.
var ErrObjectsMissing = errors.New("the cluster lacks what kubeadm join reads")

// Inspect only reads. What it returns changes when the outcome of Rehearse may have.
func Inspect(ctx context.Context, client kubernetes.Interface) (fingerprint string, err error) {
	var missing []string
	for _, name := range [][2]string{
		{metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo}, {metav1.NamespaceSystem, kubeadmConfig}, {metav1.NamespaceSystem, kubeletConfig},
	} {
		configMap, err := client.CoreV1().ConfigMaps(name[0]).Get(ctx, name[1], metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			missing = append(missing, name[0]+"/"+name[1])
		case err != nil:
			return "", err
		default: // not the resource version: each token changes cluster-info
			fingerprint += string(configMap.UID) + " "
		}
	}
	if len(missing) > 0 {
		return "", fmt.Errorf("%w: ConfigMap %s", ErrObjectsMissing, strings.Join(missing, ", "))
	}
	for _, name := range []string{bootstrapBinding, approvalBinding} {
		binding, err := client.RbacV1().ClusterRoleBindings().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			fingerprint += binding.ResourceVersion + " "
		} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return "", err
		}
	}
	return fingerprint, nil
}

// Rehearse does what kubeadm does with a new token, up to getting a node's certificate, and leaves nothing behind.
func Rehearse(ctx context.Context, admin *access.Connection) error {
	rehearsal, _, err := token.Create(ctx, admin, 5*time.Minute, "the Nacelle operator's check that workers can join")
	if errors.Is(err, token.ErrUnknown) {
		return errors.New("no token signs cluster-info; the controller-manager needs its bootstrapsigner controller")
	} else if err != nil {
		return err
	}
	// If this fails, the token still expires.
	defer func() { _ = token.Delete(context.WithoutCancel(ctx), admin, rehearsal.ID) }()

	anyone, anyoneErr := admin.Credential.WithToken("").Connect()
	joiner, joinerErr := admin.Credential.WithToken(rehearsal.Reveal()).Connect()
	if err := errors.Join(anyoneErr, joinerErr); err != nil {
		return err
	}
	defer anyone.Close()
	defer joiner.Close()

	if _, err := token.FetchClusterInfo(ctx, anyone); err != nil {
		return explain("reading kube-public/cluster-info anonymously", err)
	}
	for _, name := range []string{kubeadmConfig, kubeletConfig} {
		_, err := joiner.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsUnauthorized(err) {
			return errors.New("the API server takes no bootstrap tokens; it needs --enable-bootstrap-token-auth")
		} else if err != nil {
			return explain("reading kube-system/"+name+" with a token", err)
		}
	}
	if _, err := joiner.CoreV1().Nodes().Get(ctx, rehearsalNode, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return explain("getting a Node with a token", err)
	}
	return requestCertificate(ctx, admin, joiner)
}

// explain leaves out the API's words for a refusal, which name the token and so differ each time.
func explain(what string, err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fmt.Errorf("%s is forbidden", what)
	}
	return fmt.Errorf("%s: %w", what, err)
}
