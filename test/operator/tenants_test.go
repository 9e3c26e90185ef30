package operator

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const tenantNodes = 25

// startTenants returns a fleet of Hosted control planes that all have a full status. Their pods stay Pending, and their
// endpoints lead to one real server. That has a memory limit, warnings, and nodes of which one is not ready.
func startTenants(t *testing.T, count int, args ...string) *fleet {
	// The nodes have no kubelet that could keep them ready, or run CoreDNS.
	f := &fleet{settled: map[string][2]string{}, world: newWorld(t,
		"--dns=false", "--controller-manager-arg=node-monitor-grace-period=2h", "--storage-quota=1Gi")}
	f.other.Env = []string{"GOMEMLIMIT=900MiB"}
	f.other.Restart(t)
	var nodes []string
	for i := range tenantNodes {
		ready := "True"
		if i == 0 {
			ready = "False"
		}
		nodes = append(nodes, fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: worker-%d}\n"+
			"status: {nodeInfo: {kubeletVersion: v1.33.%d}, conditions: [{type: Ready, status: %q}]}", i, i%2, ready))
	}
	f.other.Kubectl(t, "create", "--filename", f.other.WriteFile(t, "nodes.yaml", strings.Join(nodes, "\n---\n"))).OK(t)

	f.View = namespace(t, f.management, "fleet")
	f.metrics = fmt.Sprint("127.0.0.1:", localserver.HoldPort(t))
	f.operator = f.startOperator(t, append(args, "--metrics-listen="+f.metrics)...)
	for i := range count {
		name := fmt.Sprint("tenant-", i)
		f.Set(name, "type: Hosted, version: %s, hosted: {endpoint: '%s'}", f.version, f.other.Address)
		f.settled[name] = [2]string{api.Healthy, api.Healthy}
	}
	for name := range f.settled {
		publish(f.View, name, f.othersKubeconfig(t))
	}
	return f
}

// awaitFullStatus waits until a tenant's status has all that the server of startTenants reports.
func (f *fleet) awaitFullStatus(name string) api.ControlPlaneStatus {
	f.T.Helper()
	var plane api.NacelleControlPlane
	f.Await("the full status of "+name, func() error {
		plane = api.NacelleControlPlane{}
		if err := f.Read(name, &plane); err != nil {
			return err
		}
		s := plane.Status.Server
		if s.Version == "" || s.Nodes.Total != tenantNodes || len(s.Warnings) == 0 || s.NextExpiry.Time.IsZero() ||
			s.Database.UsedBytes == 0 || s.Volume.UsedBytes == 0 || s.Memory.UsedBytes == 0 {
			return fmt.Errorf("it has %+v", s)
		}
		return planes.Has(&plane, api.Healthy, api.Healthy)
	})
	return plane.Status
}

func (f *fleet) scrape() (string, error) {
	response, err := http.Get("http://" + f.metrics + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// awaitMetrics waits until the operator's metrics have each of the parts, or for one that starts with "!", lack the rest of it.
func (f *fleet) awaitMetrics(parts ...string) {
	f.T.Helper()
	f.Await("the metrics", func() error {
		text, err := f.scrape()
		for _, part := range parts {
			if rest, unwanted := strings.CutPrefix(part, "!"); err == nil && strings.Contains(text, rest) == unwanted {
				return fmt.Errorf("want %s", part)
			}
		}
		return err
	})
}

func TestTenantsHaveAFullStatusAndCauseNoWrites(t *testing.T) {
	f := startTenants(t, 3)
	f.settle()
	status := f.awaitFullStatus("tenant-0")
	server := status.Server
	want.Equal(t, [2]string{status.Version, status.WantedVersion}, [2]string{f.version, f.version})
	want.Equal(t, server.Nodes.Ready, tenantNodes-1)
	want.Equal(t, fmt.Sprint(server.Nodes.Versions, server.Nodes.Items[0]), "[{v1.33.0 13} {v1.33.1 12}] {worker-0 false v1.33.0}")
	want.Equal(t, server.Database.LimitBytes, 1<<30)
	want.Equal(t, server.Memory.LimitBytes, 900<<20/100*55)
	want.Equal(t, server.Volume.LimitBytes >= server.Volume.UsedBytes, true)
	want.Equal(t, server.Backups.IntervalSeconds, 6*60*60)
	want.Equal(t, time.Until(server.NextExpiry.Time.Time).Round(24*time.Hour), 365*24*time.Hour)
	want.Equal(t, strings.Contains(strings.Join(server.Warnings, " "), "Affected: worker-0"), true)
	f.awaitMetrics("nacelle_control_planes 3\n",
		`nacelle_control_plane_condition{condition="Healthy",name="tenant-2",namespace="fleet",reason="Healthy"} 1`,
		`nacelle_control_plane_ready_nodes{name="tenant-2",namespace="fleet"} 24`,
		`nacelle_control_plane_limit_bytes{name="tenant-2",namespace="fleet",resource="database"} 1.073741824e+09`)
	f.awaitIdle(3 * time.Second)

	t.Log("A deleted tenant's series end.")
	f.Destroy("tenant-2")
	delete(f.settled, "tenant-2")
	f.awaitMetrics("nacelle_control_planes 2\n", "!tenant-2")

	t.Log("An operator that restarts repeats no Event, and writes no status.")
	f.ExpectEvents("tenant-0", "Normal Available")
	f.operator.stop(t)
	_, writes := f.requestsDuring(func() {
		f.startOperator(t, "--metrics-listen="+f.metrics)
		f.awaitIdle(3 * time.Second)
	})
	for _, write := range writes {
		if strings.Contains(write, "/events") || strings.Contains(write, "/status") {
			t.Errorf("it wrote: %s", write)
		}
	}

	t.Log("A server that stops keeps its figures.")
	f.other.Kill(t)
	want.Equal(t, f.Expect("tenant-0", api.Healthy, api.ReasonPodNotReady).Status.Server.Nodes, server.Nodes)
	f.ExpectEvents("tenant-0", "Warning PodNotReady")
}
