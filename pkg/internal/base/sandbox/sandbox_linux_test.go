package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

const actionVariable = "SANDBOX_TEST_ACTION"

// TestMain lets the test binary act as the child, which dials an address or writes a file, and prints the outcome.
func TestMain(m *testing.M) {
	verb, target, isChild := strings.Cut(os.Getenv(actionVariable), " ")
	switch {
	case !isChild:
		m.Run()
	case verb == "write":
		fmt.Print(os.WriteFile(target, []byte("changed"), 0o600))
	default:
		_, err := net.Dial(verb, target)
		fmt.Print(err)
	}
}

func outcome(t *testing.T, action string, run func(*exec.Cmd) error) string {
	t.Helper()
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stdout = []string{actionVariable + "=" + action}, &output
	want.NoError(t, run(cmd))
	return output.String()
}

func TestTheChildOpensNoSocketAndItsParentStillDoes(t *testing.T) {
	sandboxed := func(cmd *exec.Cmd) error { return Run(cmd) }
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")} {
		listener, err := net.Listen(network, address)
		want.NoError(t, err)
		defer listener.Close()
		action := network + " " + listener.Addr().String()
		want.Equal(t, strings.HasSuffix(outcome(t, action, sandboxed), "socket: operation not permitted"), true)
		want.Equal(t, outcome(t, action, (*exec.Cmd).Run), "<nil>")
	}
}

func TestTheChildWritesOnlyWhereItMay(t *testing.T) {
	if landlockVersion() == 0 {
		t.Skip("this kernel has no Landlock")
	}
	allowed, other := t.TempDir(), t.TempDir()
	sandboxed := func(cmd *exec.Cmd) error { return Run(cmd, allowed) }
	existing := filepath.Join(other, "existing")
	want.NoError(t, os.WriteFile(existing, []byte("kept"), 0o600))
	want.Equal(t, outcome(t, "write "+filepath.Join(allowed, "new"), sandboxed), "<nil>")
	for _, path := range []string{existing, filepath.Join(other, "new")} {
		want.Equal(t, outcome(t, "write "+path, sandboxed), "open "+path+": permission denied")
	}
	content, err := os.ReadFile(existing)
	want.NoError(t, err)
	want.Equal(t, string(content), "kept")
}
