package hostcluster

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
)

// CheckReplicas returns an error unless all of the tenant's pods are ready, and have the current image and settings.
func (t *Tenant) CheckReplicas() error { return checkReplicas(t.statefulSet.Load()) }

func checkReplicas(set *appsv1.StatefulSet) error {
	wanted, status := *set.Spec.Replicas, set.Status
	switch {
	case status.ObservedGeneration < set.Generation || status.Replicas != wanted || status.UpdatedReplicas != wanted:
		return errors.New("the control plane's replicas don't all have the same image and settings yet")
	case status.ReadyReplicas != wanted:
		return errors.New("the control plane's replicas are not all ready")
	}
	return nil
}
