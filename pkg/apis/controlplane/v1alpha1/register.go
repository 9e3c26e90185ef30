// Package v1alpha1 defines the custom resources of the Nacelle operator. The operator and users' own programs import it.
//
// The comments on fields become the descriptions in the CRDs and in the API reference, so they don't start with the
// field's Go name. After a change, run `make generate`.
//
// +groupName=controlplane.cluster.x-k8s.io
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "controlplane.cluster.x-k8s.io", Version: "v1alpha1"}

// ControlPlaneKind is the kind that a Cluster's controlPlaneRef names.
const ControlPlaneKind = "NacelleControlPlane"

// AddToScheme registers this package's kinds with a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NacelleControlPlane{}, &NacelleControlPlaneList{},
		&NacelleControlPlaneTemplate{}, &NacelleControlPlaneTemplateList{},
		&NacelleHook{}, &NacelleHookList{},
		&NacelleMove{}, &NacelleMoveList{},
		&NacelleRollout{}, &NacelleRolloutList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
