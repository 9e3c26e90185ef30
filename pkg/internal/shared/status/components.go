package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
)

// Component is the health of one part of the control plane.
type Component struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	Reason  string `json:"reason,omitempty"`
}

// NewComponent returns a Component that is healthy if problem is nil. Otherwise its reason is the error's text on one
// line.
func NewComponent(name string, problem error) Component {
	if problem == nil {
		return Component{Name: name, Healthy: true}
	}
	return Component{Name: name, Reason: strings.ReplaceAll(problem.Error(), "\n", "; ")}
}

// Unhealthy returns the components that aren't healthy, sorted by name, with each name once.
func Unhealthy(components []Component) []Component {
	failing := slices.DeleteFunc(slices.Clone(components), func(c Component) bool { return c.Healthy })
	slices.SortStableFunc(failing, func(a, b Component) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(failing, func(a, b Component) bool { return a.Name == b.Name })
}

// Summarize returns one line that names the first few components with their reasons, and counts the rest.
func Summarize(components []Component) string {
	const maxNamed = 5
	var parts []string
	for _, component := range components {
		parts = append(parts, fmt.Sprintf("%s (%s)", component.Name, component.Reason))
	}
	return textlist.FirstFew(parts, maxNamed, ", ")
}
