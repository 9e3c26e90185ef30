package tenant

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/argocd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
)

// Order returns the move order on the StatefulSet. It is zero for pods that are neither part of a move nor a forwarder. The
// tenant must exist.
func (t *Tenant) Order() moveproto.Order {
	return moveproto.ParseOrder(t.statefulSet.Annotations[moveproto.Annotation])
}

// UID returns the StatefulSet's UID, which shows whether two kubeconfigs reach the same pods. The tenant must exist.
func (t *Tenant) UID() types.UID { return t.statefulSet.UID }

// Replicas returns the StatefulSet's desired number of replicas. The tenant must exist.
func (t *Tenant) Replicas() int32 { return *t.statefulSet.Spec.Replicas }

// Version returns the Kubernetes version that the pods were rendered for. The tenant must exist.
func (t *Tenant) Version() string { return t.last.Version }

// SetOrder writes a move order onto the StatefulSet, or removes it if the order is zero. If replicas is not nil, it also
// scales the StatefulSet. It restarts no pod. An order also stops the verification of backups. Without a StatefulSet, it does nothing.
func (t *Tenant) SetOrder(ctx context.Context, order moveproto.Order, replicas *int32) error {
	if t.statefulSet == nil || t.Order() == order && (replicas == nil || *replicas == t.Replicas()) {
		return nil
	}
	if order.ID != "" { // these pods may only forward to the new place from now on
		if err := t.stopVerifying(ctx); err != nil {
			return err
		}
	}
	before := t.statefulSet.DeepCopy()
	delete(t.statefulSet.Annotations, moveproto.Annotation)
	if order.ID != "" {
		metav1.SetMetaDataAnnotation(&t.statefulSet.ObjectMeta, moveproto.Annotation, order.String())
	}
	t.statefulSet.Spec.Replicas = cmp.Or(replicas, t.statefulSet.Spec.Replicas)
	return t.cluster.Patch(ctx, t.statefulSet, client.MergeFrom(before))
}

// Identity reads the identity Secret. It returns nil if there is none.
func (t *Tenant) Identity(ctx context.Context) (*identity.Identity, error) {
	var secret corev1.Secret
	if err := t.cluster.Get(ctx, t.key("-identity"), &secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	id, err := identity.Decode(secret.Data[identity.SecretKey])
	if err != nil {
		return nil, fmt.Errorf("can't use Secret %s: %w", secret.Name, err)
	}
	return id, nil
}

// EarlierIdentity looks at the target of a move for data under the tenant's name. If that data is from an earlier time that
// the same cluster ran here, it returns the identity stored with it. It returns nil if there is no data, and an error if the
// data belongs to another cluster.
func (t *Tenant) EarlierIdentity(ctx context.Context, id *identity.Identity) (*identity.Identity, error) {
	data, dataErr := t.listData(ctx)
	stored, idErr := t.Identity(ctx)
	if err := errors.Join(dataErr, idErr); err != nil {
		return nil, err
	}
	if isEmpty(data) {
		return nil, nil
	}
	if stored == nil || stored.ID != id.ID {
		return nil, condition.New(api.ReasonMoveRefused,
			"another control plane left %s in namespace %s of the target cluster; delete its volumes and identity",
			data[0].GetName(), t.release.Namespace)
	}
	return stored, nil
}

// StoreIdentity writes a copy of the source's identity into the target of a move.
// The copy has a new recovery epoch, so no server starts from data that the cluster left here earlier.
func (t *Tenant) StoreIdentity(ctx context.Context, id identity.Identity, epoch int64) error {
	id.Recovery = identity.Recovery{Epoch: epoch, Survivor: identity.NoSurvivor}
	var secret corev1.Secret
	err := t.cluster.Get(ctx, t.key("-identity"), &secret)
	if apierrors.IsNotFound(err) {
		return t.createIdentity(ctx, id)
	}
	if err != nil {
		return err
	}
	return t.updateIdentity(ctx, &secret, id)
}

func (t *Tenant) createIdentity(ctx context.Context, id identity.Identity) error {
	encoded, err := id.Encode()
	if err != nil {
		return err
	}
	key := t.key("-identity")
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: t.selector()},
		Data:       map[string][]byte{identity.SecretKey: encoded},
	}
	argocd.Protect(&secret.ObjectMeta)
	return t.cluster.Create(ctx, secret)
}

// updateIdentity replaces an earlier copy of the same identity, unless nothing has changed.
func (t *Tenant) updateIdentity(ctx context.Context, secret *corev1.Secret, id identity.Identity) error {
	storedText := secret.Data[identity.SecretKey]
	stored, err := identity.Decode(storedText)
	if err != nil || stored.ID != id.ID {
		return fmt.Errorf("Secret %s in the target cluster belongs to another control plane", secret.Name)
	}
	id.Generation = stored.Generation
	encoded, err := id.Encode()
	if err != nil || bytes.Equal(encoded, storedText) {
		return err
	}
	if stored.EncryptionKeys.Active().Name != id.EncryptionKeys.Active().Name {
		// Keep the earlier identity, because the data that was left here can be decrypted only with its keys.
		secret.Data[fmt.Sprintf("identity-%d.json", stored.Generation)] = storedText
	}
	argocd.Protect(&secret.ObjectMeta)
	id.Generation++ // a running sidecar accepts only a newer generation
	secret.Data[identity.SecretKey], err = id.Encode()
	if err != nil {
		return err
	}
	return t.cluster.Update(ctx, secret)
}

// MoveAddress returns the address at which other clusters reach the Service. given is spec.move.address, whose port defaults
// to the endpoint's. If given is empty, it returns the load balancer's address, or zero while there is none.
func (t *Tenant) MoveAddress(given string, endpoint cluster.Endpoint) (cluster.Endpoint, error) {
	given = strings.ToLower(strings.TrimSpace(given))
	if given == "" {
		return t.loadBalancerAddress(t.ServiceName().Port), nil
	}
	address, err := cluster.ParseEndpoint(given)
	if err != nil {
		return address, condition.New(api.ReasonMoveRefused, "move.address: %w", err)
	}
	if !hasPort.MatchString(given) {
		address.Port = endpoint.Port
	}
	return address, nil
}
