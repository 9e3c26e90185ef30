package rotation

import (
	"context"
	"crypto"
	"encoding/json"
	"fmt"
	"time"

	"gopkg.in/go-jose/go-jose.v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

const (
	// A kubelet replaces a token after four fifths of its life or after a day, when it next syncs the pod.
	longestTokenUse = 24 * time.Hour
	podSyncTime     = 2 * time.Minute
	// The API server remembers for this long that a token was good.
	tokenCacheTime = 10 * time.Second
)

// keyCaches lets outside verifiers fetch the new key before any token needs it.
func keyCaches(_ context.Context, _ *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	return until("copies of the JWKS to expire", r.Since.Add(min(cluster.KeyCacheAge, r.Overlap))), nil
}

func tokenCaches(_ context.Context, _ *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	return until("the API's cache of tokens to expire", r.Since.Add(tokenCacheTime+settle)), nil
}

// podTokens waits until no kubelet can still be handing out a token from the old key.
func (d Driver) podTokens(ctx context.Context, _ *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	if r.SkipPods {
		return identity.Wait{}, nil
	}
	var longest time.Duration
	err := each(ctx, d.Client.CoreV1().Pods("").List, "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed", func(pod *corev1.Pod) error {
		if !pod.CreationTimestamp.After(r.Since) {
			longest = max(longest, tokenUse(pod))
		}
		return nil
	})
	if longest == 0 {
		return identity.Wait{}, err
	}
	return until("the tokens of pods to have been refreshed", r.Since.Add(longest+podSyncTime)), err
}

// tokenUse returns the longest that a kubelet leaves one of the pod's tokens in place.
func tokenUse(pod *corev1.Pod) (longest time.Duration) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if token := source.ServiceAccountToken; token != nil && token.ExpirationSeconds != nil {
				longest = max(longest, min(time.Duration(*token.ExpirationSeconds)*time.Second/5*4, longestTokenUse))
			}
		}
	}
	return longest
}

// HoldsOldToken reports whether secret has a service-account token that key didn't sign.
func HoldsOldToken(secret *corev1.Secret, key crypto.PublicKey) bool {
	token := secret.Data[corev1.ServiceAccountTokenKey]
	if secret.Type != corev1.SecretTypeServiceAccountToken || len(token) == 0 {
		return false
	}
	signed, err := jose.ParseSigned(string(token))
	if err == nil {
		_, err = signed.Verify(key)
	}
	return err != nil
}

// replaceLegacyTokens empties each old token, and the token controller fills in a new one.
func (d Driver) replaceLegacyTokens(ctx context.Context, id *identity.Identity, _ identity.Rotation) (identity.Wait, error) {
	key, err := pki.ParseKey([]byte(id.ServiceAccountKeys.Active().Secret))
	if err != nil {
		return identity.Wait{}, err
	}
	patch, err := json.Marshal(map[string]map[string]string{"data": {corev1.ServiceAccountTokenKey: ""}})
	if err != nil {
		return identity.Wait{}, err
	}
	var wait identity.Wait
	err = each(ctx, d.Client.CoreV1().Secrets("").List, "type="+string(corev1.SecretTypeServiceAccountToken), func(secret *corev1.Secret) error {
		if !HoldsOldToken(secret, key.Public()) || secret.Immutable != nil && *secret.Immutable {
			return nil
		}
		wait.For = "token Secrets to be replaced"
		_, err := d.Client.CoreV1().Secrets(secret.Namespace).Patch(ctx, secret.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("replacing the token in Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		return nil
	})
	return wait, err
}
