package move

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// clusterctl passes over an object in silence if its CRD lacks a label, or one of its owners doesn't move.

var hostKind = schema.GroupKind{Group: "metal3.io", Kind: "BareMetalHost"}

// checkWhole requires each Cluster, Machine and control plane, and what they refer to.
func (p *pass) checkWhole(ctx context.Context) error {
	check := func(kind schema.GroupKind, name string) error {
		if name == "" || has(p.move.Status.Objects, kind, name) {
			return nil
		}
		return fmt.Errorf("%s %s would be left behind; its CRD needs the label %s, and its owners must move too", kind.Kind, name, clusterctlv1.ClusterctlLabel)
	}
	for _, kind := range []schema.GroupKind{clusterKind, planeKind, clusterv1.GroupVersion.WithKind("Machine").GroupKind()} {
		objects, err := listKind(ctx, p.Source, kind, client.InNamespace(p.move.Namespace))
		for _, object := range objects {
			err = errors.Join(err, check(kind, object.GetName()))
			for _, path := range [][]string{{"spec", "infrastructureRef"}, {"spec", "controlPlaneRef"}, {"spec", "bootstrap", "configRef"}} {
				ref, _, _ := unstructured.NestedStringMap(object.Object, path...)
				err = errors.Join(err, check(schema.GroupKind{Group: ref["apiGroup"], Kind: ref["kind"]}, ref["name"]))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) checkMetal3(ctx context.Context) error {
	here := client.InNamespace(p.move.Namespace)
	hosts, hostsErr := listKind(ctx, p.Source, hostKind, here)
	machines, machinesErr := listKind(ctx, p.Source, schema.GroupKind{Group: "infrastructure.cluster.x-k8s.io", Kind: "Metal3Machine"}, here)
	for _, host := range hosts {
		if !has(p.move.Status.Objects, hostKind, host.GetName()) {
			return fmt.Errorf("BareMetalHost %s would be left behind; give the CRD baremetalhosts.metal3.io the labels %s and %s",
				host.GetName(), clusterctlv1.ClusterctlLabel, clusterctlv1.ClusterctlMoveHierarchyLabel)
		}
	}
	for _, machine := range machines {
		if host := machine.GetAnnotations()["metal3.io/BareMetalHost"]; host != "" && !strings.HasPrefix(host, p.move.Namespace+"/") {
			return fmt.Errorf("BareMetalHost %s of Metal3Machine %s would be left behind, as it is in another namespace", host, machine.GetName())
		}
	}
	return errors.Join(hostsErr, machinesErr)
}

// awaitPausedHosts lets Metal3 save each host's status in an annotation. Without that the target would provision it anew.
func (p *pass) awaitPausedHosts(ctx context.Context) error {
	hosts, err := listKind(ctx, p.Source, hostKind, client.InNamespace(p.move.Namespace))
	for _, host := range hosts {
		consumer, _, _ := unstructured.NestedString(host.Object, "spec", "consumerRef", "kind")
		if _, paused := host.GetAnnotations()["baremetalhost.metal3.io/paused"]; consumer == "Metal3Machine" && !paused {
			return fmt.Errorf("waiting for Metal3 to pause BareMetalHost %s", host.GetName())
		}
	}
	return err
}
