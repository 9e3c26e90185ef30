package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestTheJournalLosesTheInfoLinesOfTheKubelet(t *testing.T) {
	var entries []byte
	var expected string
	for _, entry := range []struct {
		program, message string
		kept             bool
	}{
		{"systemd", "Started nacelle-agent.service", true},
		{"nacelle", `I0101 "Starting the agent"`, true},
		{kubeletChild, `I0101 "Syncing" pod=<`, false},
		{kubeletChild, "\tenv: a value", false},
		{kubeletChild, " >", false},
		{kubeletChild, `E0101 "Failed" err=<`, true},
		{kubeletChild, "\tthe cause", true},
		{"", `I0101 "From a process that has exited"`, false},
		{kubeletChild, `{"msg":"Syncing","v":4}`, false},
		{kubeletChild, `{"msg":"Failed","err":"the cause"}`, true},
		{kubeProxyChild, "panic: oh no", true},
	} {
		entries = fmt.Appendf(entries, `{"__REALTIME_TIMESTAMP": "1000000", "_COMM": %q, "MESSAGE": %q}`+"\n",
			entry.program, entry.message)
		if entry.kept {
			expected += "1970-01-01T00:00:01Z " + entry.program + ": " + entry.message + "\n"
		}
	}
	want.Equal(t, string(filterJournal(append(entries, `{"MESSAGE": [1, 2]}`...))), expected)
}

func TestTheJournalLosesWhatTheKubeletQuotesOfWorkloads(t *testing.T) {
	filter := func(lines string) string {
		var entries []byte
		for line := range strings.SplitSeq(lines, "\n") {
			const format = `{"__REALTIME_TIMESTAMP": "1000000", "_COMM": %q, "MESSAGE": %q}` + "\n"
			entries = fmt.Appendf(entries, format, kubeletChild, line)
			entries = fmt.Appendf(entries, format, "nacelle", `I0101 "In between"`)
		}
		const start = "1970-01-01T00:00:01Z "
		return strings.NewReplacer(start+`nacelle: I0101 "In between"`+"\n", "", start+kubeletChild+": ", "").
			Replace(string(filterJournal(entries)))
	}
	const next = `E0101 "Next" err="the cause"`
	for _, test := range []struct{ kept, withheld, pod string }{
		{`E0101 "ExecSync cmd from runtime service failed" err="timeout" containerID="1f" cmd=`, `["mysql","-phunter2"]`, ""},
		{`{"msg":"ExecSync cmd from runtime service failed","containerID":"1f","cmd":`, `["mysql","-phunter2"]}`, ""},
		{`E0101 "PreStop hook failed" err="command '`, `mysql -phunter2' exited with 1: "`, ` pod="shop/db"`},
		{"E0101 \"Failed to execute PostStartHook\" err=<\n\tcommand '", "sh -c a\n\thunter2' exited with 1: hunter2\n >", ""},
		{`E0101 "Unhandled Error" err="container db start failed: PostStartHookError: Exec lifecycle hook (`, `[hunter2])"`, ""},
		{`E0101 "Unhandled Error" err="container &Container{`, `Name:db,Args:[hunter2],} start failed in pod db"`, ""},
		{`E0101 "Unable to write event (may retry after sleeping)" err="EOF" event=`, `"&Event{Message:hunter2,}"`, ""},
		{`E0101 "Failed to update status for pod" err="failed to patch status \"{\\\"`, `message\\\":\\\"hunter2"`, ` pod="shop/db"`},
		{`E0101 "StartContainer from runtime service failed" err="invalid environment variable`, ` \"A=hunter2\""`, ""},
		{`E0101 "Could not process manifest file" err="invalid pod: &core.Pod{`, `Args:[]string{\"hunter2\"}}"`, ""},
		{`W0101 Readiness probe failed:`, " first\nhunter2", ""},
	} {
		want.Equal(t, filter(test.kept+test.withheld+test.pod+"\n"+next), test.kept+" WITHHELD"+test.pod+"\n"+next+"\n")
	}
	want.Equal(t, filter("\tends with hunter2\nI0101 A\nhunter2\npanic: oh no\n\tmain.go:1"), "panic: oh no\n\tmain.go:1\n")
	for _, harmless := range []string{
		`E0101 "Error syncing pod, skipping" err="failed to \"StartContainer\" for \"db\" with CrashLoopBackOff" pod="shop/db"`,
		`E0101 Operation for "{volumeName:data podName:1f nodeName:}" failed. Error: MountVolume.SetUp failed`,
		`E0101 "command failed" err="failed to run Kubelet: running with swap on is not supported"`,
		`{"msg":"Error syncing pod, skipping","pod":{"name":"db","namespace":"shop"},"err":"the cause"}`,
	} {
		want.Equal(t, filter(harmless), harmless+"\n")
	}
}
