package upstreamflags

import "github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"

// addedIn marks a flag that Kubernetes has had since a minor version.
func (r rule) addedIn(minor cluster.Minor) rule {
	r.added = minor
	return r
}

// removedIn marks a flag that Kubernetes no longer has from a minor version on.
func (r rule) removedIn(minor cluster.Minor) rule {
	r.removed = minor
	return r
}

// init takes the flags that the embedded version of Kubernetes lacks out of the tables.
func init() {
	for _, component := range allComponents() {
		component.absent = map[string]rule{}
		for name, flagRule := range component.flags {
			if cluster.EmbeddedMinor < flagRule.added || flagRule.removed != 0 && cluster.EmbeddedMinor >= flagRule.removed {
				component.absent[name] = flagRule
				delete(component.flags, name)
			}
		}
	}
}
