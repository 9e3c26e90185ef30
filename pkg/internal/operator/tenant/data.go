package tenant

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/argocd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

// selector returns the chart's selector labels. The pods, the claims and the identity Secret have them. Those objects have
// no owner reference to the control plane.
func (t *Tenant) selector() client.MatchingLabels {
	return client.MatchingLabels{"app.kubernetes.io/name": "nacelle", "app.kubernetes.io/instance": t.release.Name}
}

// listData returns the objects that hold the tenant's data: the claims, and then the identity Secret.
func (t *Tenant) listData(ctx context.Context) (data []client.Object, err error) {
	var claims corev1.PersistentVolumeClaimList
	if err := t.cluster.List(ctx, &claims, client.InNamespace(t.release.Namespace), t.selector()); err != nil {
		return nil, err
	}
	for i, claim := range claims.Items {
		if t.isDataClaim(claim.Name) {
			data = append(data, &claims.Items[i])
		}
	}
	identity := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	err = t.cluster.Get(ctx, t.key("-identity"), identity)
	if err == nil {
		data = append(data, identity)
	}
	return data, client.IgnoreNotFound(err)
}

// ProtectIdentity annotates the identity Secret so that Argo CD does not delete it. The sidecar does the same, but the pods
// may run an earlier version, or be stopped.
func (t *Tenant) ProtectIdentity(ctx context.Context) error {
	identity := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	if err := t.cluster.Get(ctx, t.key("-identity"), identity); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := identity.DeepCopy()
	changed := argocd.Protect(&identity.ObjectMeta)
	if !changed {
		return nil
	}
	if err := t.cluster.Patch(ctx, identity, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotating Secret %s for Argo CD: %w", before.Name, err)
	}
	return nil
}

// isEmpty reports whether the result of listData has nothing but claims that never had a volume.
func isEmpty(data []client.Object) bool {
	return !slices.ContainsFunc(data, func(object client.Object) bool {
		claim, isClaim := object.(*corev1.PersistentVolumeClaim)
		return !isClaim || mayHoldData(*claim)
	})
}

// ownsData reports whether the data under the tenant's name belongs to this control plane, and was not left by an earlier
// one.
func (t *Tenant) ownsData(ctx context.Context) (bool, error) {
	account, err := getOwned[corev1.ServiceAccount](ctx, t, "")
	return account != nil || t.statefulSet != nil, err
}

// checkData must pass before a StatefulSet is created. It refuses to start without data that should be there, or with data
// that an earlier control plane left.
func (t *Tenant) checkData(ctx context.Context, spec api.HostedSpec) error {
	data, err := t.listData(ctx)
	if err != nil {
		return err
	}
	owned, err := t.ownsData(ctx)
	switch {
	case err != nil:
		return err
	case isEmpty(data) && t.initialized && spec.Restore.From == "":
		return condition.New(api.ReasonDataMissing,
			"this control plane has run before, but namespace %s has neither its volumes nor Secret %s-identity; "+
				"bring them back, or set hosted.restore", t.release.Namespace, t.release.Name)
	case !isEmpty(data) && !owned && !spec.ReuseData:
		return condition.New(api.ReasonDataKept, "an earlier control plane left %s in namespace %s; "+
			"set hosted.reuseData to start from its data, or delete its volumes and identity", data[0].GetName(), t.release.Namespace)
	}
	return nil
}

// Remove deletes the tenant's objects, and also its data if the policy says so. It returns an error until the pods are gone.
func (t *Tenant) Remove(ctx context.Context, policy api.DeletionPolicy) error {
	owned, err := t.ownsData(ctx)
	if err != nil {
		return err
	}
	return t.remove(ctx, owned, policy)
}

// Purge is like Remove. It deletes the data only if that belongs to the identity with the given ID.
func (t *Tenant) Purge(ctx context.Context, identityID string) error {
	stored, err := t.Identity(ctx)
	if err != nil {
		return err
	}
	if stored == nil || stored.ID != identityID {
		return t.Remove(ctx, api.KeepData)
	}
	return t.remove(ctx, true, api.DeleteData)
}

func (t *Tenant) remove(ctx context.Context, owned bool, policy api.DeletionPolicy) error {
	if err := t.removeRehearsal(ctx); err != nil {
		return err
	}
	if owned {
		if err := t.stop(ctx); err != nil {
			return err
		}
	}
	if owned && policy == api.DeleteData {
		data, err := t.listData(ctx)
		if err != nil {
			return err
		}
		for _, object := range data {
			if err := t.cluster.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return t.cluster.Prune(ctx, tenantPart, t.release.Namespace, chartKinds, nil)
}

// stop deletes the StatefulSet, and returns an error until its pods are gone. The data can be deleted only after that,
// because a running sidecar recreates a deleted identity Secret.
func (t *Tenant) stop(ctx context.Context) error {
	statefulSet := applier.Ref{GroupKind: statefulSetKind, Namespace: t.release.Namespace, Name: t.release.Name}
	if err := t.cluster.Remove(ctx, tenantPart, statefulSet); err != nil {
		return err
	}
	pods, err := t.listPods(ctx)
	if err == nil && len(pods) > 0 {
		return condition.New(api.ReasonWaitingForPods, "pod %s has not terminated yet", pods[0].Name)
	}
	return err
}
