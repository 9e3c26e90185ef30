package tenant

import (
	"context"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// selector is the chart's. Pods, volumes and the identity carry it, and have no owner reference to the control plane.
func (t *Tenant) selector() client.MatchingLabels {
	return client.MatchingLabels{"app.kubernetes.io/name": "nacelle", "app.kubernetes.io/instance": t.release.Name}
}

// data returns the volumes, and then the identity.
func (t *Tenant) data(ctx context.Context) (data []client.Object, err error) {
	var claims corev1.PersistentVolumeClaimList
	if err := t.cluster.List(ctx, &claims, client.InNamespace(t.release.Namespace), t.selector()); err != nil {
		return nil, err
	}
	ours := regexp.MustCompile(`^data-` + t.release.Name + `-[0-9]+$`)
	for i, claim := range claims.Items {
		if ours.MatchString(claim.Name) {
			data = append(data, &claims.Items[i])
		}
	}
	identity := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	if err = t.cluster.Get(ctx, t.key("-identity"), identity); err == nil {
		data = append(data, identity)
	}
	return data, client.IgnoreNotFound(err)
}

// claimed reports whether the data under the tenant's name is this control plane's, and not what another left.
func (t *Tenant) claimed(ctx context.Context) (bool, error) {
	account, err := own[corev1.ServiceAccount](ctx, t, "")
	return account != nil || t.statefulSet != nil, err
}

// checkData comes before a StatefulSet is made.
func (t *Tenant) checkData(ctx context.Context, spec api.HostedSpec) error {
	data, err := t.data(ctx)
	if err != nil {
		return err
	}
	claimed, err := t.claimed(ctx)
	switch {
	case err != nil:
		return err
	case len(data) == 0 && t.founded && spec.Restore.From == "":
		return problem.New("DataMissing", "this control plane has run before, but namespace %s has neither its volumes nor Secret %s-identity; "+
			"bring them back, or set hosted.restore", t.release.Namespace, t.release.Name)
	case len(data) > 0 && !claimed && !spec.ReuseData:
		return problem.New("DataKept", "an earlier control plane left %s in namespace %s; set hosted.reuseData to start from its data, or delete its volumes and identity",
			data[0].GetName(), t.release.Namespace)
	}
	return nil
}

// Remove returns an error until all is gone that should be.
func (t *Tenant) Remove(ctx context.Context, policy api.DeletionPolicy) error {
	claimed, err := t.claimed(ctx)
	if err != nil {
		return err
	}
	return t.remove(ctx, claimed, policy)
}

// Purge deletes the data too, but only if it is that of the cluster with this identity.
func (t *Tenant) Purge(ctx context.Context, identityID string) error {
	own, err := t.Identity(ctx)
	if err != nil {
		return err
	} else if own == nil || own.ID != identityID {
		return t.Remove(ctx, api.KeepData)
	}
	return t.remove(ctx, true, api.DeleteData)
}

func (t *Tenant) remove(ctx context.Context, claimed bool, policy api.DeletionPolicy) error {
	if claimed {
		if err := t.stop(ctx); err != nil {
			return err
		}
	}
	if claimed && policy == api.DeleteData {
		data, err := t.data(ctx)
		if err != nil {
			return err
		}
		for _, object := range data {
			if err := t.cluster.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return t.cluster.Prune(ctx, part, t.release.Namespace, chartKinds, nil)
}

// stop waits for the pods to end, since a sidecar puts a deleted identity back.
func (t *Tenant) stop(ctx context.Context) error {
	if err := t.cluster.Remove(ctx, part, owned.Ref{GroupKind: statefulSetKind, Namespace: t.release.Namespace, Name: t.release.Name}); err != nil {
		return err
	}
	pods, err := t.pods(ctx)
	if err == nil && len(pods) > 0 {
		return problem.New("WaitingForPods", "pod %s hasn't ended yet", pods[0].Name)
	}
	return err
}
