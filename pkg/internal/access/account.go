package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
)

// The labels of what is made for a control plane, in any cluster. They hold no UID, which a move would change.
const (
	NameLabel      = "nacelle.io/control-plane"
	NamespaceLabel = "nacelle.io/control-plane-namespace"
)

// Owner is a control plane.
type Owner struct{ Namespace, Name string }

// Labels mark an object as the owner's.
func (o Owner) Labels() map[string]string {
	return map[string]string{NameLabel: o.Name, NamespaceLabel: o.Namespace}
}

// OwnerOf reads an object's labels.
func OwnerOf(object metav1.Object) Owner {
	return Owner{object.GetLabels()[NamespaceLabel], object.GetLabels()[NameLabel]}
}

// UniqueName suits any kind. Its hash tells a-b/c from a/b-c.
func (o Owner) UniqueName() string {
	readable := "ncp-" + o.Namespace + "-" + o.Name
	sum := sha256.Sum256([]byte(o.Namespace + "/" + o.Name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(readable[:min(len(readable), 54)], "-"), sum[:4])
}

// Account is a service account.
type Account struct{ Namespace, Name string }

// Binding gives the account a ClusterRole.
func (a Account) Binding(name, clusterRole string) *rbacv1.ClusterRoleBinding {
	return managed.Bind(name, clusterRole, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: a.Name})
}

// Admin is the owner's account in an adopted cluster.
func (o Owner) Admin() Account { return Account{metav1.NamespaceSystem, o.UniqueName()} }

// GrantAdmin makes the Admin account, unless it is there. The binding owns the
// account, because whoever deletes one of the two has no right left to delete the other.
func (o Owner) GrantAdmin(ctx context.Context, client kubernetes.Interface) error {
	account, bindings := o.Admin(), client.RbacV1().ClusterRoleBindings()
	binding, err := bindings.Get(ctx, account.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		binding = account.Binding(account.Name, "cluster-admin")
		binding.Labels = o.Labels()
		binding, err = bindings.Create(ctx, binding, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	if OwnerOf(binding) != o {
		return fmt.Errorf("ClusterRoleBinding %s exists, and wasn't made for this control plane", binding.Name)
	}
	_, err = client.CoreV1().ServiceAccounts(account.Namespace).Create(ctx, &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Name: account.Name, Labels: o.Labels(), OwnerReferences: []metav1.OwnerReference{
			{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: binding.Name, UID: binding.UID},
		}},
		AutomountServiceAccountToken: new(false),
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// RevokeAdmin undoes GrantAdmin, also with that account's own credential.
func (o Owner) RevokeAdmin(ctx context.Context, client kubernetes.Interface) error {
	bindings := client.RbacV1().ClusterRoleBindings()
	binding, err := bindings.Get(ctx, o.Admin().Name, metav1.GetOptions{})
	if err == nil && OwnerOf(binding) == o {
		err = bindings.Delete(ctx, binding.Name, metav1.DeleteOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
