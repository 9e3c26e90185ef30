package operator

import (
	"context"
	"errors"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
)

const grantPart owned.Part = "grant"

var bindingKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding")

// grantedAccount is a Host control plane's. Its namespace and its binding have the same name.
func grantedAccount(owner access.Owner) access.Account {
	return access.Account{Namespace: owner.UniqueName(), Name: "control-plane"}
}

// revokeGrant ends every token that was ever issued, by deleting their account.
func revokeGrant(ctx context.Context, local *owned.Objects, owner access.Owner) error {
	account := grantedAccount(owner)
	return errors.Join(
		local.Remove(ctx, grantPart, owned.Ref{GroupKind: bindingKind.GroupKind(), Name: account.Namespace}),
		local.Remove(ctx, grantPart, owned.Ref{GroupKind: schema.GroupKind{Kind: "ServiceAccount"}, Namespace: account.Namespace, Name: account.Name}),
	)
}

// revokeOrphanedGrant is for an object that went without its finalizer's work, which its owner can bring about.
func (o *operator) revokeOrphanedGrant(ctx context.Context, owner access.Owner) error {
	local, binding := owned.In(o.live, nil, owner), metadataOf(bindingKind)
	if err := o.cache.Get(ctx, client.ObjectKey{Name: grantedAccount(owner).Namespace}, binding); err != nil || !local.Owns(grantPart, binding) {
		return client.IgnoreNotFound(err)
	}
	if err := o.live.Get(ctx, client.ObjectKey(owner), &api.NacelleControlPlane{}); !apierrors.IsNotFound(err) {
		return err
	}
	return revokeGrant(ctx, local, owner)
}
