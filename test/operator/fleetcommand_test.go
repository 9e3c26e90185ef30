package operator

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// `nacelle fleet` understands the statuses and the Events of the real operator. test/fleet has its other tests.
func testFleetCommand(w *world, v *planes.View) {
	t := v.T
	w.serve(v)
	w.external(v, "old", "")
	v.Set("refused", "type: Hosted, version: v1.20.0")
	v.Holds("old", api.Available)
	v.Expect("refused", api.Available, api.ReasonUnknownVersion)

	args := []string{"fleet", "--namespace", v.Namespace, "--kubeconfig", w.management.Kubeconfig()}
	result := w.management.Run(t, args...)
	table := regexp.MustCompile(`^NAME .*\nrefused +Hosted +Unhealthy .*v1\.20\.0.*\nold +External +Healthy +v1\.[^\n]* -\n$`)
	if result.ExitCode != 1 || !table.MatchString(result.Stdout) {
		t.Errorf("got %+v, want the exit code 1 and a table like %s", result, table)
	}

	web := w.management.Command(t, append(args, "--web")...)
	stdout, err := web.StdoutPipe()
	want.NoError(t, err)
	want.NoError(t, web.Start())
	t.Cleanup(func() { _ = web.Wait() }) // it has been killed
	address, err := bufio.NewReader(stdout).ReadString('\n')
	want.NoError(t, err)
	v.Await("the page to show an Event", func() error {
		response, err := http.Get(strings.TrimSpace(address) + "?open=plane/" + v.Namespace + "/refused")
		want.NoError(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if _, events, _ := strings.Cut(string(page), `id="event/`); !strings.Contains(events, "v1.20.0") {
			return fmt.Errorf("the page is:\n%s", page)
		}
		return err
	})
}
