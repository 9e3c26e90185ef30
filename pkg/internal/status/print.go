package status

import (
	"bytes"
	"cmp"
	"fmt"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Text renders the report for a person.
func (r Report) Text(now time.Time) string {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "Nacelle %s, Kubernetes %s: %s\n", r.Version, r.KubernetesVersion, either(r.Healthy, "healthy", "UNHEALTHY"))
	fmt.Fprintf(table, "Endpoint: %s\n", cmp.Or(r.Endpoint, "none"))
	fmt.Fprintf(table, "Storage: %s\n", r.Storage)
	r.Snapshots.print(table, now)

	fmt.Fprintln(table, "\nCOMPONENT\tSTATE")
	for _, component := range r.Components {
		fmt.Fprintf(table, "%s\t%s\n", component.Name, either(component.Healthy, "ok", component.Reason))
	}
	if len(r.Members) > 0 {
		fmt.Fprintln(table, "\nMEMBER\tROLE\tREACHABLE")
	}
	for _, member := range r.Members {
		role := either(member.Leader, "leader", either(member.Voting, "voter", "learner"))
		fmt.Fprintf(table, "%s\t%s\t%s\n", member.Name, role, either(member.Reachable, "yes", "no"))
	}
	r.printCredentials(table, now)
	if len(r.Nodes) > 0 {
		fmt.Fprintln(table, "\nNODE\tREADY\tTUNNEL\tKUBELET\tAGENT")
	}
	for _, node := range r.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", node.Name, either(node.Ready, "yes", "no"),
			either(node.Tunnel, "connected", "none"), node.KubeletVersion, cmp.Or(node.AgentVersion, "-"))
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(table, "\n%s\n", warning)
	}
	_ = table.Flush() // a buffer takes every write
	return text.String()
}

// Expiry renders a moment of expiry and how far away it is. The zero time is never.
func Expiry(expires, now time.Time) string {
	switch date := expires.UTC().Format(time.RFC3339); {
	case expires.IsZero() || expires.Year() == 9999: // how X.509 says it
		return "never"
	case expires.Before(now):
		return date + " (expired)"
	default:
		return date + " (in " + duration.HumanDuration(expires.Sub(now)) + ")"
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
