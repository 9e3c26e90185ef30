package operator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// fleet is a set of control planes of every type. Some of them point to a server that never answers.
type fleet struct {
	*world
	*planes.View
	operator *process
	// metrics is the address of the operator's metrics, if it serves them.
	metrics string
	// settled maps each control plane's name to a condition type, and the reason that this condition should end up with.
	settled map[string][2]string
}

func startFleet(t *testing.T, eachType, silent int, args ...string) *fleet {
	f := &fleet{world: newWorld(t), settled: map[string][2]string{}}
	f.View = namespace(t, f.management, "fleet")
	f.operator = f.startOperator(t, append(args, "--allow-host=fleet=cluster-admin")...)

	neverAnswers, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts connections, and nothing reads from them
	want.NoError(t, err)
	t.Cleanup(func() { want.NoError(t, neverAnswers.Close()) })
	f.PutKubeconfig("silent", encoded(f.View, f.editedKubeconfig(f.View, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server = "https://" + neverAnswers.Addr().String()
	})))
	f.PutKubeconfig("admin", f.othersKubeconfig(t))
	putHook(f.View, "fleet", "fleet", "",
		configMapFor("Hosting", "$(nacelle.name)-beside", "")+configMapFor("Tenant", "$(nacelle.name)-in", ""))

	add := func(prefix string, count int, spec, condition, reason string) {
		for i := range count {
			f.Set(fmt.Sprint(prefix, i), "%s, hooks: [{name: fleet, wait: true}]", spec)
			f.settled[fmt.Sprint(prefix, i)] = [2]string{condition, reason}
		}
	}
	add("silent-", silent, "type: External, external: {kubeconfigSecret: {name: silent}}", api.Available, "SwapFailed")
	add("external-", eachType, "type: External, external: {kubeconfigSecret: {name: admin}}", api.WorkersCanJoin, api.WorkersCanJoin)
	add("host-", eachType, "type: Host, host: {clusterRole: cluster-admin}", api.WorkersCanJoin, api.WorkersCanJoin)
	add("hosted-", eachType, "type: Hosted, version: "+f.version, api.Available, "PodNotReady")
	return f
}

func (f *fleet) settle() {
	f.T.Helper()
	for name, end := range f.settled {
		f.Expect(name, end[0], end[1])
	}
}

// watchRequests waits for the given time, and returns the operator's requests in that time from both servers' audit logs.
func (f *fleet) watchRequests(window time.Duration) (reads int, writes []string) {
	return f.requestsDuring(func() { time.Sleep(window) }) // this is the period being measured
}

func (f *fleet) requestsDuring(period func()) (reads int, writes []string) {
	var starts []int64
	servers := []*localserver.Server{f.management, f.other}
	for _, server := range servers {
		info, err := os.Stat(server.Path("audit.log"))
		want.NoError(f.T, err)
		starts = append(starts, info.Size())
	}
	period()
	for i, server := range servers {
		log, err := os.ReadFile(server.Path("audit.log"))
		want.NoError(f.T, err)
		for line := range bytes.Lines(log[starts[i]:]) {
			var event struct{ Verb, UserAgent, RequestURI string }
			if json.Unmarshal(line, &event) != nil || !strings.HasPrefix(event.UserAgent, "nacelle-operator") {
				continue
			}
			if slices.Contains([]string{"get", "list", "watch"}, event.Verb) {
				reads++
			} else {
				writes = append(writes, event.Verb+" "+event.RequestURI)
			}
		}
	}
	return reads, writes
}

// awaitIdle waits for a period in which the operator reconciles every control plane, and writes nothing.
func (f *fleet) awaitIdle(window time.Duration) {
	f.T.Helper()
	f.Await("the operator to stop writing", func() error {
		reads, writes := f.watchRequests(window)
		if reads < 2*len(f.settled) {
			return errors.New("it has not read every control plane")
		} else if len(writes) > 0 {
			return fmt.Errorf("it wrote %q", writes)
		}
		return nil
	})
}

func TestSettledControlPlanesCauseNoWrites(t *testing.T) {
	f := startFleet(t, 2, 1)
	f.settle()
	f.Expect("silent-0", api.Available, "SwapFailed", "no answer in time")
	f.awaitIdle(4 * time.Second)
}
