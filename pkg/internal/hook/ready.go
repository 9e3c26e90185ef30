package hook

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// workload is the part of several kinds that tells whether they are ready.
type workload struct {
	Metadata struct {
		Generation int64 `json:"generation"`
	} `json:"metadata"`
	Spec struct {
		Replicas int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration     int64 `json:"observedGeneration"`
		Replicas               int64 `json:"replicas"`
		AvailableReplicas      int64 `json:"availableReplicas"`
		UpdatedReplicas        int64 `json:"updatedReplicas"`
		DesiredNumberScheduled int64 `json:"desiredNumberScheduled"`
		NumberAvailable        int64 `json:"numberAvailable"`
		UpdatedNumberScheduled int64 `json:"updatedNumberScheduled"`
		Conditions             []struct {
			Type   string `json:"type"`
			Status string `json:"status"`
		} `json:"conditions"`
	} `json:"status"`
}

var readiness = map[schema.GroupKind]func(workload) error{
	{Group: "apps", Kind: "Deployment"}:  replicated,
	{Group: "apps", Kind: "StatefulSet"}: replicated,
	{Group: "apps", Kind: "DaemonSet"}: func(w workload) error {
		return w.rolledOut(w.Status.DesiredNumberScheduled, min(w.Status.NumberAvailable, w.Status.UpdatedNumberScheduled))
	},
	{Group: "batch", Kind: "Job"}: condition("Complete"),
	{Kind: "Pod"}:                 condition("Ready"),
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: condition("Established"),
}

// HasReadiness reports whether an object of the kind can exist without being ready.
func HasReadiness(kind schema.GroupKind) bool { return readiness[kind] != nil }

// Ready says why a live object of such a kind isn't.
func Ready(object *unstructured.Unstructured) error {
	var w workload
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &w); err != nil {
		return err
	}
	return readiness[object.GroupVersionKind().GroupKind()](w)
}

// replicated doesn't count on old pods, which stay available while new ones fail.
func replicated(w workload) error {
	old := w.Status.Replicas - w.Status.UpdatedReplicas
	return w.rolledOut(w.Spec.Replicas, max(0, w.Status.AvailableReplicas-old))
}

func (w workload) rolledOut(wanted, done int64) error {
	if w.Status.ObservedGeneration < w.Metadata.Generation {
		return errors.New("its controller hasn't seen it yet")
	}
	if done < wanted {
		return fmt.Errorf("%d of %d pods are up to date and available", done, wanted)
	}
	return nil
}

func condition(name string) func(workload) error {
	return func(w workload) error {
		for _, condition := range w.Status.Conditions {
			if condition.Type == name && condition.Status == "True" {
				return nil
			}
		}
		return fmt.Errorf("it isn't %s", name)
	}
}
