package planes

import (
	"fmt"
	"slices"

	eventsv1 "k8s.io/api/events/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// ExpectEvents waits until one of the operator's own objects has each of the Events, which are given as "TYPE REASON".
func (v *View) ExpectEvents(name string, expected ...string) {
	v.T.Helper()
	v.Await(fmt.Sprintf("the Events %q of %s", expected, name), func() error {
		var all eventsv1.EventList
		if err := v.List(v.T.Context(), &all); err != nil {
			return err
		}
		var found []string
		for _, event := range all.Items {
			if event.Regarding.APIVersion == api.GroupVersion.String() && event.Regarding.Name == name {
				found = append(found, event.Type+" "+event.Reason)
			}
		}
		if slices.ContainsFunc(expected, func(event string) bool { return !slices.Contains(found, event) }) {
			return fmt.Errorf("it has %q", found)
		}
		return nil
	})
}
