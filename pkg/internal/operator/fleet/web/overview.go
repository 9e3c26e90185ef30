package web

import (
	"maps"
	"slices"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
)

const (
	// maxNames is the most control planes that are named beside a reason.
	maxNames = 4
	// maxVersions is the most versions that a spread lists. A tenant decides what its kubelets report.
	maxVersions = 6
)

// overview is the part of the page above the table. It counts the whole fleet, whatever the filter is.
type overview struct {
	Total, NeedAttention int
	States               []group
	// Attention has a group for each reason that needs attention, and Updates for those that are about versions.
	Attention, Updates []group
	Spreads            []spread
}

// group is a button that counts the control planes with one tag, and shows only those when it is pressed.
type group struct {
	Tag, Title string
	Count      int
	IsChosen   bool
	State      fleet.State
	Names      string
	Percent    float64
}

// spread counts how many of something run each version, the newest first.
type spread struct {
	Title, Unit string
	Versions    []group
	// Older is the number that run versions which are not listed.
	Older int
}

func (q query) group(prefix, title string, count int) group {
	tag := fleet.Printable(prefix + title)
	return group{Tag: tag, Title: title, Count: count, IsChosen: tag == q.Only}
}

func newOverview(f fleet.Fleet, q query) overview {
	o := overview{Total: len(f.Members), NeedAttention: f.Count(fleet.Member.NeedsAttention)}
	for _, state := range fleet.States() {
		if count := f.Count(func(m fleet.Member) bool { return m.State() == state }); count > 0 {
			g := q.group(stateTag, string(state), count)
			g.State = state
			o.States = append(o.States, g)
		}
	}

	names := map[fleet.Reason][]string{}
	kubernetes, nacelle, kubelets := map[string]int{}, map[string]int{}, map[string]int{}
	for _, m := range f.Members {
		for i, finding := range m.Findings {
			if i == 0 || m.Findings[i-1].Reason != finding.Reason {
				names[finding.Reason] = append(names[finding.Reason], m.Name)
			}
		}
		kubernetes[m.Status.Version]++
		nacelle[m.Status.Server.Version]++
		for _, kubelet := range m.Status.Server.Nodes.Versions {
			kubelets[kubelet.Version] += int(kubelet.Nodes)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		all := names[reason]
		g := q.group(findingTag, reason.Title(), len(all))
		g.State, g.Names = reason.State(), strings.Join(all[:min(len(all), maxNames)], ", ")
		if len(all) > maxNames {
			g.Names += ", …"
		}
		if reason.NeedsAttention() {
			o.Attention = append(o.Attention, g)
		} else if reason.State() == fleet.Healthy {
			o.Updates = append(o.Updates, g)
		}
	}
	o.Spreads = slices.DeleteFunc([]spread{
		q.spread("Kubernetes", "control planes", kubernetesTag, kubernetes),
		q.spread("Nacelle", "control planes", nacelleTag, nacelle),
		q.spread("Kubelets", "nodes", kubeletTag, kubelets),
	}, func(s spread) bool { return len(s.Versions) == 0 })
	return o
}

func (q query) spread(title, unit, prefix string, counts map[string]int) spread {
	delete(counts, "") // not reported
	total := 0
	for _, count := range counts {
		total += count
	}
	s := spread{Title: title, Unit: unit}
	for _, version := range slices.Backward(slices.SortedFunc(maps.Keys(counts), compareVersions)) {
		if len(s.Versions) == maxVersions {
			s.Older += counts[version]
			continue
		}
		g := q.group(prefix, version, counts[version])
		g.Percent = percent(g.Count, total)
		s.Versions = append(s.Versions, g)
	}
	return s
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
