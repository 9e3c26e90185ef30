package apiserver

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"
)

// createdAtOnce lets etcd commit many objects with one fsync.
const createdAtOnce = 16

type policyObject interface {
	metav1.Object
	runtime.Object
}

// ensureRolesQuickly handles the two usual cases: a new cluster, and one whose default
// roles are as upstream wants them. For any other it fails, and upstream reconciles them.
func ensureRolesQuickly(ctx context.Context, client kubernetes.Interface) error {
	api, wanted := client.RbacV1().RESTClient(), defaultPolicy()
	stored := map[string]map[string]runtime.Object{}
	for resource := range wanted {
		var err error
		if stored[resource], err = listByName(ctx, api, resource); err != nil {
			return err
		}
	}
	if len(stored["clusterroles"]) == 0 {
		return createPolicy(ctx, client, wanted)
	}
	for resource, objects := range wanted {
		for _, object := range objects {
			if !grantsTheSame(stored[resource][object.GetNamespace()+"/"+object.GetName()], object) {
				return errors.New(resource + " " + object.GetName() + " differs")
			}
		}
	}
	return nil
}

func defaultPolicy() map[string][]policyObject {
	policy := map[string][]policyObject{}
	for _, role := range append(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()...) {
		policy["clusterroles"] = append(policy["clusterroles"], &role)
	}
	for _, binding := range append(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()...) {
		policy["clusterrolebindings"] = append(policy["clusterrolebindings"], &binding)
	}
	for namespace, roles := range bootstrappolicy.NamespaceRoles() {
		for _, role := range roles {
			role.Namespace = namespace
			policy["roles"] = append(policy["roles"], &role)
		}
	}
	for namespace, bindings := range bootstrappolicy.NamespaceRoleBindings() {
		for _, binding := range bindings {
			binding.Namespace = namespace
			policy["rolebindings"] = append(policy["rolebindings"], &binding)
		}
	}
	return policy
}

// listByName asks only for the defaults, as a cluster may have many more.
func listByName(ctx context.Context, api rest.Interface, resource string) (map[string]runtime.Object, error) {
	request := api.Get().Resource(resource).MaxRetries(0)
	list, err := request.Param("labelSelector", labels.Set(bootstrappolicy.Label).String()).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	byName := map[string]runtime.Object{}
	return byName, meta.EachListItem(list, func(item runtime.Object) error {
		named, err := meta.Accessor(item)
		if err == nil {
			byName[named.GetNamespace()+"/"+named.GetName()] = item
		}
		return err
	})
}

func createPolicy(ctx context.Context, client kubernetes.Interface, policy map[string][]policyObject) error {
	for namespace := range bootstrappolicy.NamespaceRoles() {
		_, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	var creations errgroup.Group
	creations.SetLimit(createdAtOnce)
	for resource, objects := range policy {
		for _, object := range objects {
			creations.Go(func() error {
				return client.RbacV1().RESTClient().Post().UseProtobufAsDefault().Resource(resource).
					NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").Body(object).Do(ctx).Error()
			})
		}
	}
	return creations.Wait()
}

func grantsTheSame(stored runtime.Object, wanted policyObject) bool {
	same := equality.Semantic.DeepEqual
	found, exists := stored.(policyObject)
	if !exists || !contains(found.GetLabels(), wanted.GetLabels()) || !contains(found.GetAnnotations(), wanted.GetAnnotations()) {
		return false
	}
	switch wanted := wanted.(type) {
	case *rbacv1.ClusterRole:
		role := stored.(*rbacv1.ClusterRole)
		isFilledByController := wanted.AggregationRule != nil && len(wanted.Rules) == 0
		return same(role.AggregationRule, wanted.AggregationRule) && (isFilledByController || same(role.Rules, wanted.Rules))
	case *rbacv1.Role:
		return same(stored.(*rbacv1.Role).Rules, wanted.Rules)
	case *rbacv1.ClusterRoleBinding:
		binding := stored.(*rbacv1.ClusterRoleBinding)
		return binding.RoleRef == wanted.RoleRef && same(binding.Subjects, wanted.Subjects)
	case *rbacv1.RoleBinding:
		binding := stored.(*rbacv1.RoleBinding)
		return binding.RoleRef == wanted.RoleRef && same(binding.Subjects, wanted.Subjects)
	}
	return false
}

func contains(all, some map[string]string) bool {
	return labels.SelectorFromValidatedSet(some).Matches(labels.Set(all))
}
