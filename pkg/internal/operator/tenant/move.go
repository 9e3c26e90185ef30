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

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/hosting"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// Order is zero for pods that have no part in a move, and haven't left by one. The tenant must exist.
func (t *Tenant) Order() cluster.MoveOrder {
	return cluster.ParseMoveOrder(t.statefulSet.Annotations[cluster.MoveAnnotation])
}

// UID tells whether two kubeconfigs lead to the same pods. The tenant must exist.
func (t *Tenant) UID() types.UID { return t.statefulSet.UID }

// Replicas is how many are wanted. The tenant must exist.
func (t *Tenant) Replicas() int32 { return *t.statefulSet.Spec.Replicas }

// Version is the one that the pods are made for. The tenant must exist.
func (t *Tenant) Version() string { return t.last.Version }

// SetOrder changes nothing else but the replicas, if they aren't nil, and so restarts no pod.
func (t *Tenant) SetOrder(ctx context.Context, order cluster.MoveOrder, replicas *int32) error {
	if t.statefulSet == nil || t.Order() == order && (replicas == nil || *replicas == t.Replicas()) {
		return nil
	}
	before := t.statefulSet.DeepCopy()
	if delete(t.statefulSet.Annotations, cluster.MoveAnnotation); order.ID != "" {
		metav1.SetMetaDataAnnotation(&t.statefulSet.ObjectMeta, cluster.MoveAnnotation, order.String())
	}
	t.statefulSet.Spec.Replicas = cmp.Or(replicas, t.statefulSet.Spec.Replicas)
	return t.cluster.Patch(ctx, t.statefulSet, client.MergeFrom(before))
}

// Identity returns nil if there is none.
func (t *Tenant) Identity(ctx context.Context) (*identity.Identity, error) {
	var secret corev1.Secret
	if err := t.cluster.Get(ctx, t.key("-identity"), &secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	id, err := identity.Decode(secret.Data[hosting.IdentityKey])
	if err != nil {
		return nil, fmt.Errorf("can't use Secret %s: %w", secret.Name, err)
	}
	return id, nil
}

// CheckRoomFor fails if the data under the tenant's name is not from an earlier stay of that cluster. It returns that stay's identity, or nil.
func (t *Tenant) CheckRoomFor(ctx context.Context, id *identity.Identity) (*identity.Identity, error) {
	data, dataErr := t.data(ctx)
	own, idErr := t.Identity(ctx)
	if err := errors.Join(dataErr, idErr); err != nil || len(data) == 0 {
		return nil, err
	}
	if own == nil || own.ID != id.ID {
		return nil, problem.New("MoveRefused", "another control plane left %s in namespace %s there; delete its volumes and identity", data[0].GetName(), t.release.Namespace)
	}
	return own, nil
}

// TakeIdentity stores a copy of a cluster's identity, under which none of its earlier data runs.
func (t *Tenant) TakeIdentity(ctx context.Context, id identity.Identity, epoch int64) error {
	id.Recovery = identity.Recovery{Epoch: epoch, Survivor: identity.Nobody}
	key := t.key("-identity")
	secret := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: t.selector()}}
	if err := t.cluster.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		encoded, err := id.Encode()
		if secret.Data = map[string][]byte{hosting.IdentityKey: encoded}; err != nil {
			return err
		}
		return t.cluster.Create(ctx, &secret)
	} else if err != nil {
		return err
	}
	stored := secret.Data[hosting.IdentityKey]
	own, err := identity.Decode(stored)
	if err != nil || own.ID != id.ID {
		return fmt.Errorf("Secret %s there is another control plane's", key.Name)
	}
	id.Generation = own.Generation
	if same, err := id.Encode(); err != nil || bytes.Equal(same, stored) {
		return err
	}
	if own.EncryptionKeys.Active().Name != id.EncryptionKeys.Active().Name { // the data of the earlier stay needs its own
		secret.Data[fmt.Sprintf("identity-%d.json", own.Generation)] = stored
	}
	id.Generation++ // a sidecar that runs takes no older one
	if secret.Data[hosting.IdentityKey], err = id.Encode(); err != nil {
		return err
	}
	return t.cluster.Update(ctx, &secret)
}

// EndpointFor returns the one that the pods would have, or zero if that would depend on a Service that isn't there yet.
func (t *Tenant) EndpointFor(request Request) (cluster.Endpoint, error) {
	request.Spec = *request.Spec.DeepCopy()
	return t.expose(&request)
}

// Address is where the Service is reached from other clusters. It is zero until a LoadBalancer has one.
func (t *Tenant) Address(given string, endpoint cluster.Endpoint) (cluster.Endpoint, error) {
	if given = strings.ToLower(strings.TrimSpace(given)); given == "" {
		return t.balancer(t.ServiceName().Port), nil
	}
	address, err := cluster.ParseEndpoint(given)
	if err != nil {
		return address, problem.New("MoveRefused", "move.address: %w", err)
	}
	if !withPort.MatchString(given) {
		address.Port = endpoint.Port
	}
	return address, nil
}
