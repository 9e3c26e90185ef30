package operator

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// withConditions returns the status of a control plane that has served. Each word of text is TYPE=STATUS=REASON.
func withConditions(text string) api.ControlPlaneStatus {
	status := api.ControlPlaneStatus{Initialization: api.Initialization{ControlPlaneInitialized: new(true)}}
	for word := range strings.FieldsSeq(text) {
		parts := strings.Split(word, "=")
		status.Conditions = append(status.Conditions,
			metav1.Condition{Type: parts[0], Status: metav1.ConditionStatus(parts[1]), Reason: parts[2], Message: "about " + word})
	}
	return status
}

func TestEventsReportTransitions(t *testing.T) {
	const (
		up   = "Available=True=Available Healthy=True=Healthy APIReady=True=APIReady"
		down = "Available=False=PodNotReady Healthy=False=PodNotReady APIReady=False=Unreachable"
		sick = "Available=True=Available Healthy=False=Unhealthy"
	)
	for _, test := range [][3]string{
		{"", up + " Paused=False=NotPaused Configured=True=Configured", "Normal Available"},
		{"Available=True=Available", up, ""}, // the former operator set no Healthy
		{down, down, ""},
		{up, down, "Warning PodNotReady"},
		{sick, down, "Warning PodNotReady"},
		{down, up, "Normal Available"},
		{up, sick, "Warning Unhealthy"},
		{sick, up, "Normal Healthy"},
		{up, "Healthy=Unknown=NoReport", "Warning NoReport"},
		{"", "Available=False=InvalidSpec Configured=False=InvalidSpec", "Warning InvalidSpec"},
		{"Configured=True=Configured", "Configured=False=Moving", "Normal Moving"},
		{"Configured=False=Moving", "Configured=False=RolledBack", "Warning RolledBack"},
		{"Configured=False=Moving", "Configured=True=Configured", "Normal Configured"},
		{"Upgrading=True=ReplacingImage", "Upgrading=True=Soaking", "Normal Soaking"},
		{"Upgrading=True=Soaking", "Upgrading=True=Blocked", "Warning Blocked"},
		{"Upgrading=True=RaisingVersion", "Upgrading=False=NotUpgrading", "Normal NotUpgrading"},
		{up, up + " VerificationScheduled=False=CronJobRefused", "Warning CronJobRefused"},
		{up + " VerificationScheduled=False=CronJobRefused", up, "Normal VerificationScheduled"},
		{up + " HooksReady=False=HookFailed", up, "Normal HooksReady"},
		{up + " HooksReady=True=HooksReady", up, ""},
		{"Upgrading=True=Soaking", "Upgrading=True=WaitingForRollout", "Normal WaitingForRollout"},
		{"Configured=True=Configured", "Configured=False=GrowingStorage", "Normal GrowingStorage"},
		{"", "Configured=False=WaitingForInfrastructure", "Normal WaitingForInfrastructure"},
		{"", "WorkersCanJoin=False=JoinRefused", ""},
	} {
		var got []string
		for _, e := range eventsFor(withConditions(test[0]), withConditions(test[1]), false) {
			got = append(got, e.eventType+" "+e.reason)
		}
		if strings.Join(got, ", ") != test[2] {
			t.Errorf("from %q to %q: got %q, want %q", test[0], test[1], got, test[2])
		}
	}
}

func TestEventsNameANewVersion(t *testing.T) {
	want.Equal(t, eventsFor(api.ControlPlaneStatus{}, api.ControlPlaneStatus{Version: "v1.36.1"}, false), nil)
	want.Equal(t, eventsFor(api.ControlPlaneStatus{Version: "v1.36.1"}, api.ControlPlaneStatus{Version: "v1.37.0"}, false),
		[]event{{"Normal", "VersionChanged", "Version", "the API serves Kubernetes v1.37.0, after v1.36.1"}})
}

func TestEventsNameAnUpdateThatWaits(t *testing.T) {
	current, waiting := withConditions("RollingOut=False=NotRollingOut"), withConditions("RollingOut=False=NotRollingOut")
	rolling := withConditions("RollingOut=True=RollingOut")
	waiting.UpdatePending, rolling.UpdatePending = true, true
	reasons := func(before, after api.ControlPlaneStatus) (reasons []string) {
		for _, e := range eventsFor(before, after, false) {
			reasons = append(reasons, e.reason)
		}
		return reasons
	}
	want.Equal(t, reasons(current, waiting), []string{"UpdatePending"})
	want.Equal(t, reasons(waiting, waiting), nil)
	want.Equal(t, reasons(current, rolling), []string{"RollingOut"})
	want.Equal(t, reasons(rolling, current), []string{"NotRollingOut"})
	// A new operator may first see a tenant while it is being scaled, which updates no pod.
	want.Equal(t, reasons(rolling, waiting), []string{"NotRollingOut", "UpdatePending"})
}

func TestEventsQuoteNoErrorOfAHook(t *testing.T) {
	events := eventsFor(withConditions(""), withConditions("Available=False=WaitingForHook HooksReady=False=HookFailed"), false)
	want.Equal(t, events, []event{
		{"Normal", "WaitingForHook", "Available", "the message of the condition Available has the details"},
		{"Warning", "HookFailed", "HooksReady", "the message of the condition HooksReady has the details"},
	})
}
