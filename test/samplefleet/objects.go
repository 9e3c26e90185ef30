// Package samplefleet makes the objects of a plausible fleet, with the statuses that the operator would give them, and
// writes them into a cluster that has no operator.
package samplefleet

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// These are the versions of Kubernetes in the fleet.
const (
	OldVersion = "v1.36.5"
	NewVersion = "v1.37.3"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// Ago returns the time that lies so far back.
func Ago(age time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-age)) }

// Set sets a condition.
func Set(plane *api.NacelleControlPlane, conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&plane.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message, LastTransitionTime: Ago(4 * time.Minute),
	})
}

// External returns an External control plane that is available.
func External(namespace, name string) *api.NacelleControlPlane {
	plane := &api.NacelleControlPlane{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Generation: 1, CreationTimestamp: Ago(400 * Day)},
		Spec:       api.ControlPlaneSpec{Type: api.External, External: &api.ExternalSpec{KubeconfigSecret: api.SecretKey{Name: "admin"}}},
		Status:     api.ControlPlaneStatus{ObservedGeneration: 1, Version: NewVersion, Endpoint: name + ".example.com:6443"},
	}
	for _, conditionType := range []string{api.Available, api.Configured, api.APIReady} {
		Set(plane, conditionType, metav1.ConditionTrue, conditionType, "")
	}
	Set(plane, api.Paused, metav1.ConditionFalse, "NotPaused", "")
	return plane
}

// Hosted returns a Hosted control plane with three nodes, about which there is nothing to say.
func Hosted(namespace, name string) *api.NacelleControlPlane {
	plane := External(namespace, name)
	plane.Spec = api.ControlPlaneSpec{Type: api.Hosted}
	Set(plane, api.Healthy, metav1.ConditionTrue, api.Healthy, "")
	Set(plane, api.RollingOut, metav1.ConditionFalse, api.ReasonNotRollingOut, "")
	meta.FindStatusCondition(plane.Status.Conditions, api.RollingOut).LastTransitionTime = Ago(Day)
	Set(plane, api.Upgrading, metav1.ConditionFalse, api.ReasonNotUpgrading, "")
	plane.Status.Replicas, plane.Status.ReadyReplicas = new(int32(1)), new(int32(1))
	plane.Status.Server = api.ServerStatus{
		Database: api.Usage{UsedBytes: 200 << 20, LimitBytes: 2 << 30},
		Volume:   api.Usage{UsedBytes: 1 << 30, LimitBytes: 8 << 30},
		Memory:   api.Usage{UsedBytes: 128 << 20, LimitBytes: 512 << 20},
		Backups: api.BackupsStatus{
			IntervalSeconds: 6 * 3600, LastTaken: Ago(2 * time.Hour), VerifyIntervalSeconds: 24 * 3600, LastVerified: Ago(9 * time.Hour),
		},
		NextExpiry: api.Expiry{Credential: "serving", Time: Ago(-290 * Day)},
	}
	run(plane, NewVersion, 3)
	return plane
}

// run gives a Hosted control plane a version, and that many ready nodes of the same.
func run(plane *api.NacelleControlPlane, version string, nodes int32) {
	status, release := &plane.Status, "v0.9.0"
	if version == OldVersion {
		release = "v0.8.2"
	}
	plane.Spec.Version, status.Version, status.WantedVersion = version, version, version
	status.Image = "registry.example.com/nacelle:" + release
	status.WantedImage, status.Server.Version = status.Image, release
	status.Server.Nodes = api.NodesStatus{Total: nodes, Ready: nodes, Versions: []api.NodeVersionCount{{Version: version, Nodes: nodes}}}
	for i := range min(nodes, 20) {
		node := api.NodeStatus{Name: fmt.Sprintf("%s-worker-%d", plane.Name, i+1), Ready: true, Version: version}
		status.Server.Nodes.Items = append(status.Server.Nodes.Items, node)
	}
}

// Rollout returns a rollout to NewVersion.
func Rollout(namespace, name string, phase api.RolloutPhase, message string, tenants ...api.RolloutTenant) *api.NacelleRollout {
	return &api.NacelleRollout{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       api.RolloutSpec{Version: NewVersion},
		Status:     api.RolloutStatus{Phase: phase, Message: message, Tenants: tenants},
	}
}

// Event returns an Event about an object of the operator's.
func Event(kind string, about metav1.Object, age time.Duration, eventType, reason, message string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: about.GetNamespace(), GenerateName: about.GetName() + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: api.GroupVersion.String(), Kind: kind, Namespace: about.GetNamespace(), Name: about.GetName(), UID: about.GetUID(),
		},
		Type: eventType, Reason: reason, Message: message, Count: 1, FirstTimestamp: Ago(age), LastTimestamp: Ago(age),
		Source: corev1.EventSource{Component: "nacelle-operator"},
	}
}
