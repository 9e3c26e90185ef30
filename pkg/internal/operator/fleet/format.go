package fleet

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// none stands for a value that the status doesn't have.
const none = "-"

// Printable replaces each character that has no visible form, except for a newline, with its escape sequence in Go. So a
// tenant's text can neither control the terminal, nor change the direction of the text around it.
func Printable(text string) string {
	isHidden := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, isHidden) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if isHidden(r) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToGraphic(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// oneLine is like Printable, but first turns each run of white space into one space.
func oneLine(text string) string { return Printable(strings.Join(strings.Fields(text), " ")) }

// shorten cuts text to at most limit characters.
func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:max(limit-1, 0)]) + "…"
	}
	return text
}

// withDetail returns text, followed by detail if there is any.
func withDetail(text, detail string) string { return strings.TrimSuffix(text+": "+detail, ": ") }

// Relative formats a time in one unit, as in "5m ago" and "in 12d".
func Relative(moment, now time.Time) string {
	// Allow for clocks that differ a little.
	if moment.Sub(now) > time.Minute {
		return "in " + duration.ShortHumanDuration(moment.Sub(now))
	}
	return duration.ShortHumanDuration(max(now.Sub(moment), 0)) + " ago"
}

// Amount returns the use and the limit, as in "300 MiB of 1.5 GiB".
func (g Gauge) Amount() string {
	size := func(bytes int64) string {
		if bytes < 1<<30 {
			return fmt.Sprint(bytes>>20, " MiB")
		}
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(bytes)/(1<<30)), ".0") + " GiB"
	}
	return size(g.UsedBytes) + " of " + size(g.LimitBytes)
}

// Fullest returns the gauge with the least headroom. Its Name is empty if the server reports no limit.
func (m Member) Fullest() (fullest Gauge) {
	for _, gauge := range Gauges(m.Status.Server) {
		if fullest.Name == "" || gauge.Percent > fullest.Percent {
			fullest = gauge
		}
	}
	return fullest
}

// NextVersion returns the Kubernetes version that the API is to serve, or "" if it does so already.
func (m Member) NextVersion() string {
	if m.Status.WantedVersion == m.Status.Version {
		return ""
	}
	return m.Status.WantedVersion
}

// HasReport reports whether the status holds a server's report on itself.
func (m Member) HasReport() bool { return m.Status.Server.Version != "" }

// IsReporting reports whether the server's report is a present one. The status keeps the last while the server doesn't answer.
func (m Member) IsReporting() bool { return m.IsHealthy() || m.Findings[0].Reason == serverUnhealthy }

// Nodes returns the numbers of ready nodes and of all nodes, as in "2/3".
func (m Member) Nodes() string {
	switch nodes := m.Status.Server.Nodes; {
	case !m.HasReport():
		return none
	case !m.IsReporting():
		return fmt.Sprintf("?/%d", nodes.Total)
	default:
		return fmt.Sprintf("%d/%d", nodes.Ready, nodes.Total)
	}
}

// Backup returns the age of the newest backup, or why there is none.
func (m Member) Backup(now time.Time) string {
	switch backups := m.Status.Server.Backups; {
	case !m.HasReport():
		return none
	case backups.IntervalSeconds == 0:
		return "off"
	case backups.LastTaken.IsZero():
		return "none"
	default:
		return Relative(backups.LastTaken.Time, now)
	}
}

// Version returns the Kubernetes version that the API serves.
func (m Member) Version() string { return cmp.Or(m.Status.Version, none) }
