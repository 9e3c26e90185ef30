package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
)

// query is what the user has chosen on the page.
type query struct {
	// Text holds words that a control plane must all have.
	Text string
	// Only is a tag that a control plane must have, or empty.
	Only string
	// Sort is a column's key, with a leading "-" for the reverse order.
	Sort string
	// open holds the IDs of the rows and rollouts that show their details.
	open []string
}

func parseQuery(values url.Values) query {
	return query{Text: values.Get("q"), Only: values.Get("only"), Sort: cmp.Or(values.Get("sort"), "state"), open: values["open"]}
}

// These begin the tags. A tag is also the text that the page shows while it is chosen.
const (
	stateTag      = "State: "
	findingTag    = "Finding: "
	kubernetesTag = "Kubernetes: "
	nacelleTag    = "Nacelle: "
	kubeletTag    = "Kubelet: "
	rolloutTag    = "Rollout: "
)

// tagsOf returns the groups that the overview counts a control plane in.
func tagsOf(m fleet.Member) []string {
	tags := []string{stateTag + string(m.State()), kubernetesTag + m.Status.Version, nacelleTag + m.Status.Server.Version}
	for _, finding := range m.Findings {
		tags = append(tags, findingTag+finding.Reason.Title())
	}
	for _, kubelet := range m.Status.Server.Nodes.Versions {
		tags = append(tags, kubeletTag+kubelet.Version)
	}
	for _, step := range m.Steps {
		tags = append(tags, rolloutTag+fleet.Key(step.Rollout.Namespace, step.Rollout.Name))
	}
	return tags
}

func (q query) matches(m fleet.Member) bool {
	if q.Only != "" && !slices.ContainsFunc(tagsOf(m), func(tag string) bool { return fleet.Printable(tag) == q.Only }) {
		return false
	}
	words := strings.Fields(strings.ToLower(q.Text))
	if len(words) == 0 {
		return true
	}
	fields := []string{
		m.Key(), string(m.Spec.Type), string(m.State()), m.Status.Version, m.Status.Image, labels.Set(m.Labels).String(),
		m.Status.Server.Version,
	}
	for _, kubelets := range m.Status.Server.Nodes.Versions {
		fields = append(fields, kubelets.Version)
	}
	for _, finding := range m.Findings {
		fields = append(fields, finding.Message)
	}
	text := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// column is a heading by which the table can be sorted.
type column struct {
	Key, Title string
	// compare gives the order at the first click, which has the worst first. It is nil for the order of the Fleet.
	compare func(a, b fleet.Member) int
	// isDescending is true if that order has the largest value first.
	isDescending bool
	// Order is the value of aria-sort, and Next is the sort after a click.
	Order, Next string
}

// columns returns the headings as they are under the query.
func (q query) columns() []column {
	notReady := func(m fleet.Member) int32 { return m.Status.Server.Nodes.Total - m.Status.Server.Nodes.Ready }
	columns := []column{
		{Key: "name", Title: "Name", compare: func(a, b fleet.Member) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
		}},
		{Key: "state", Title: "State", isDescending: true},
		{Key: "version", Title: "Version", compare: func(a, b fleet.Member) int {
			return compareVersions(a.Status.Version, b.Status.Version)
		}},
		{Key: "nodes", Title: "Nodes", isDescending: true, compare: func(a, b fleet.Member) int {
			return cmp.Or(cmp.Compare(notReady(b), notReady(a)), cmp.Compare(b.Status.Server.Nodes.Total, a.Status.Server.Nodes.Total))
		}},
		{Key: "fullest", Title: "Fullest", isDescending: true, compare: func(a, b fleet.Member) int {
			return cmp.Compare(b.Fullest().Percent, a.Fullest().Percent)
		}},
		{Key: "backup", Title: "Backup", isDescending: true, compare: compareBackups},
	}
	for i := range columns {
		c := &columns[i]
		c.Next = c.Key
		if key, isReversed := strings.CutPrefix(q.Sort, "-"); key == c.Key {
			c.Order = "ascending"
			if c.isDescending != isReversed {
				c.Order = "descending"
			}
			if !isReversed {
				c.Next = "-" + c.Key
			}
		}
	}
	return columns
}

// choose returns the members that match the query, in its order.
func (q query) choose(members []fleet.Member) []fleet.Member {
	chosen := slices.DeleteFunc(slices.Clone(members), func(m fleet.Member) bool { return !q.matches(m) })
	for _, c := range q.columns() {
		if c.Order != "" && c.compare != nil {
			slices.SortStableFunc(chosen, c.compare)
		}
	}
	if strings.HasPrefix(q.Sort, "-") {
		slices.Reverse(chosen)
	}
	return chosen
}

// compareBackups puts the oldest backup first, and last the control planes that have none scheduled.
func compareBackups(a, b fleet.Member) int {
	first, second := a.Status.Server.Backups, b.Status.Server.Backups
	return cmp.Or(cmp.Compare(min(second.IntervalSeconds, 1), min(first.IntervalSeconds, 1)),
		first.LastTaken.Compare(second.LastTaken.Time))
}

// compareVersions puts the oldest first, and before those whatever is not a version number.
func compareVersions(a, b string) int {
	numbers := func(text string) []uint {
		parsed, err := version.ParseGeneric(text)
		if err != nil {
			return nil
		}
		return parsed.Components()
	}
	return cmp.Or(slices.Compare(numbers(a), numbers(b)), cmp.Compare(a, b))
}
