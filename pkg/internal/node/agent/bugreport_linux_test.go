package agent

import (
	"fmt"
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
