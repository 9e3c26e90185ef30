package upstreamflags

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	referencePath = "../../../../docs/reference/upstream-flags.md"
	// Everything after this line of the page is generated from the tables.
	generatedMarker = "<!-- The rest is made from pkg/internal/shared/upstreamflags; see docs/development.md. -->\n"
)

func TestReferenceListsTheDecisions(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	want.NoError(t, err)
	prose, listed, _ := strings.Cut(string(page), generatedMarker)
	var wanted strings.Builder
	for _, component := range allComponents() {
		wanted.WriteString(refusalsTable(component))
		for name, flagRule := range component.flags {
			canWarn := flagRule.warn != nil || flagRule.ignore != nil
			if canWarn && !flagRule.onlyRangeWarning && !strings.Contains(prose, "`"+name) {
				t.Errorf("the reference doesn't mention the warning about %s", name)
			}
		}
	}
	if os.Getenv("NACELLE_TEST_UPDATE") != "" {
		want.NoError(t, os.WriteFile(referencePath, []byte(prose+generatedMarker+wanted.String()), 0o644))
	} else if listed != wanted.String() {
		t.Errorf("%s doesn't list the refused flags; run this test with NACELLE_TEST_UPDATE=1", referencePath)
	}
}

// refusalsTable returns a Markdown table of the component's refused flags, with one row for each reason.
func refusalsTable(component *Component) string {
	var reasons []string
	byReason := map[string][]string{}
	ofAllMinors := maps.Clone(component.flags)
	maps.Copy(ofAllMinors, component.absent)
	for _, name := range slices.Sorted(maps.Keys(ofAllMinors)) {
		flagRule := ofAllMinors[name]
		if flagRule.refusal == "" {
			continue
		}
		if byReason[flagRule.refusal] == nil {
			reasons = append(reasons, flagRule.refusal)
		}
		entry := "`" + name + "`"
		if flagRule.fixed != "" {
			entry += " (`" + flagRule.fixed + "`)"
		}
		byReason[flagRule.refusal] = append(byReason[flagRule.refusal], entry)
	}
	table := fmt.Sprintf("\n### `--%s`\n\n| Flags | Reason |\n|---|---|\n", component.setting)
	for _, reason := range reasons {
		table += fmt.Sprintf("| %s | %s |\n", strings.Join(byReason[reason], ", "), reason)
	}
	return table
}
