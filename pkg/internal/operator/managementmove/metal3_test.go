// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/chart"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestWhichContainersAreBareMetalOperator(t *testing.T) {
	for image, expected := range map[string]bool{
		"quay.io/metal3-io/baremetal-operator":            true,
		"mirror.test:5000/baremetal-operator:v1@sha256:0": true,
		"mirror.test/baremetal-operator@sha256:0":         true,
		"mirror.test/baremetal-operator/ironic:v1":        false,
		"mirror.test/cluster-baremetal-operator":          false,
	} {
		if isBareMetalOperator(corev1.Container{Image: image}) != expected {
			t.Errorf("%s: want %t", image, expected)
		}
	}
	want.Equal(t, isBareMetalOperator(corev1.Container{Image: "mirror.test/bmo", Command: []string{"/baremetal-operator"}}), true)
}

// A move that is done still lists these kinds, after the user has taken away the permission to move.
func TestTheOperatorMayAlwaysListMetal3Kinds(t *testing.T) {
	operator, err := chart.Operator()
	want.NoError(t, err)
	objects, err := operator.Render(chart.Release{Name: "own", Namespace: "own", Service: "Helm"}, []byte("{}"))
	want.NoError(t, err)
	var role rbacv1.ClusterRole
	for _, object := range objects {
		if object.GetKind() == "ClusterRole" && object.GetName() == "nacelle-operator" {
			want.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))
		}
	}
	resources := map[string]string{
		"BareMetalHost": "baremetalhosts", "HardwareData": "hardwaredata",
		"IPPool": "ippools", "IPClaim": "ipclaims", "IPAddress": "ipaddresses",
	}
	for _, kind := range metal3Kinds {
		needed := rbacv1.PolicyRule{APIGroups: []string{kind.Group}, Resources: []string{resources[kind.Kind]}, Verbs: []string{"list"}}
		if allowed, _ := validation.Covers(role.Rules, []rbacv1.PolicyRule{needed}); !allowed {
			t.Errorf("the operator may not list %s", kind)
		}
	}
}
