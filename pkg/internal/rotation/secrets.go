package rotation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

const parallelRewrites = 4

// rewriteSecrets patches each Secret with nothing. The API server stores it again if, and only if, an old key encrypted it.
func (d Driver) rewriteSecrets(ctx context.Context, _ *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	secrets := d.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	// All are listed first, as a list's next page may be compacted away during a long rewrite.
	var names []types.NamespacedName
	if err := each(ctx, secrets.List, "", func(secret *metav1.PartialObjectMetadata) error {
		names = append(names, types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name})
		return nil
	}); err != nil {
		return identity.Wait{}, err
	}
	if !strings.HasPrefix(r.Waiting.For, mending) { // an error stays in sight while it is tried again
		if err := d.record(ctx, r, identity.Wait{For: count(len(names), "Secret") + " to be rewritten"}); err != nil {
			return identity.Wait{}, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRewrites)
	for _, name := range names {
		group.Go(func() error {
			_, err := secrets.Namespace(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
			if err != nil && !isGone(err) {
				return fmt.Errorf("rewriting Secret %s: %w", name, err)
			}
			return nil
		})
	}
	return identity.Wait{}, group.Wait()
}

// isGone tells that the object itself wasn't found. A missing namespace, or a webhook, can give the same code for one that exists.
func isGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "secrets"
}
