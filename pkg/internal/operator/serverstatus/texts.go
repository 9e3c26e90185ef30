package serverstatus

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textline"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

var (
	// timeLeft matches how far away a date is, as in "expires at 2030-01-02T03:04:05Z (in 364d)". Once stored, it would be wrong.
	timeLeft = regexp.MustCompile(` \(in ([0-9]+[smhdy])+\)`)
	// figure matches what may differ between two reports of one problem: a duration, a size, a share, a time, or the client's
	// port in a network error. It matches no count, and no number in a name.
	figure = regexp.MustCompile(`[ (]([0-9.]+(ms|[smhdy]))+\b|[0-9.]+ ?([KMGT]iB|%)|[0-9]{4}-[0-9-]{5}[T ][0-9:.]+|:[0-9]+->`)
)

// clean returns a server's text as one line of at most limit bytes, with nothing that a terminal would take as a command.
func clean(text string, limit int) string {
	return textline.Printable(timeLeft.ReplaceAllString(text[:min(len(text), 2*limit)], ""), limit)
}

// saysTheSame reports whether two texts differ only in their figures.
func saysTheSame(a, b string) bool {
	return a == b || figure.ReplaceAllString(a, "#") == figure.ReplaceAllString(b, "#")
}

func hasWarning(warnings []string, warning string) bool {
	return slices.ContainsFunc(warnings, func(other string) bool { return saysTheSame(other, warning) })
}

// addWarning appends a warning, unless the list has it or is full.
func addWarning(warnings []string, warning string) []string {
	if warning == "" || len(warnings) >= maxWarnings || hasWarning(warnings, warning) {
		return warnings
	}
	return append(warnings, warning)
}

// Describe returns the message of the Healthy condition for an error from Observe.
func Describe(err error) string {
	cause := condition.Message(err)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok { // its message is the server's, and may differ each time
		cause = fmt.Sprintf("it answers with HTTP status %d", refusal.Status().Code)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() { // its text depends on the moment of the timeout
		cause = "no answer in time"
	}
	return clean("the server gives no report of its health: "+cause, maxProblemBytes)
}
