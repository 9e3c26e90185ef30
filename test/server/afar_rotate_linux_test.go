package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// terminalWithInput returns a terminal at which text has been typed.
func terminalWithInput(t *testing.T, text string) *os.File {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { must(t, keyboard.Close()) })
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { must(t, terminal.Close()) })
	_, err = keyboard.WriteString(text)
	must(t, err)
	return terminal
}

func TestRotatingTheAdminFromAfarAsksFirstAtATerminal(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(mock.Close)
	home := localserver.NewSandbox(t)
	kubeconfig := writePlainKubeconfig(t, home, mock.URL)
	for typed, wanted := range map[string]int32{"\n": 0, "no\n": 0, "Y\n": 1} {
		cmd := home.Command(t, "rotate", "admin", "--wait=false", "--kubeconfig", kubeconfig)
		var output strings.Builder
		cmd.Stdin, cmd.Stderr = terminalWithInput(t, typed), &output
		err := cmd.Run()
		wantText(t, output.String(), "stops working within seconds", "Go on? [y/N]")
		want.Equal(t, requests.Swap(0), wanted)
		want.Equal(t, err != nil && strings.Contains(output.String(), "nothing was rotated"), wanted == 0)
	}
}
