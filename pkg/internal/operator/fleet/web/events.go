package web

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
)

// maxEvents is the most Events that the page shows about one object.
const maxEvents = 20

// eventList holds the newest Events about one object.
type eventList struct {
	Items []event
	Older int
	// Err says why Events may be missing.
	Err error
}

type event struct {
	*corev1.Event
	Last  moment
	Times int32
}

// eventsOf returns the Events about an object, but not those about an earlier one of its name.
func eventsOf(snapshot fleet.Snapshot, kind string, object metav1.Object, at clock) eventList {
	var found []*corev1.Event
	for _, e := range snapshot.Events {
		about := e.InvolvedObject
		isNamesake := about.Kind == kind && e.Namespace == object.GetNamespace() && about.Name == object.GetName()
		if isNamesake && (about.UID == "" || about.UID == object.GetUID()) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *corev1.Event) int {
		return cmp.Or(lastSeen(b).Compare(lastSeen(a).Time), cmp.Compare(b.Name, a.Name))
	})
	list := eventList{Older: max(len(found)-maxEvents, 0), Err: snapshot.EventsErr}
	for _, e := range found[:len(found)-list.Older] {
		item := event{Event: e, Last: at.At(lastSeen(e)), Times: e.Count}
		if e.Series != nil {
			item.Times = e.Series.Count
		}
		list.Items = append(list.Items, item)
	}
	return list
}

// lastSeen returns when an Event last happened. Kubernetes' two APIs for Events keep that in different fields.
func lastSeen(e *corev1.Event) metav1.Time {
	if e.Series != nil {
		return metav1.Time(e.Series.LastObservedTime)
	}
	return cmp.Or(e.LastTimestamp, metav1.Time(e.EventTime), e.CreationTimestamp)
}
