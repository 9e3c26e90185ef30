package rotation

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

// rebindAdmin takes the rights of the revoked admins. The API already refuses
// them, but kubelets and aggregated APIs go by RBAC alone.
func (d Driver) rebindAdmin(ctx context.Context, id *identity.Identity, _ identity.Rotation) (identity.Wait, error) {
	for _, group := range id.Admin.Revoked {
		if err := d.Client.RbacV1().ClusterRoleBindings().Delete(ctx, group, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return identity.Wait{}, err
		}
	}
	if !id.Admin.Granted {
		return identity.Wait{For: "the new admin's rights"}, nil
	}
	return identity.Wait{}, nil
}
