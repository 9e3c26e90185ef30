//go:build bench

package benchmarks

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/stock"
)

// subject is a kind of control plane.
type subject string

const (
	nacelle subject = "Nacelle"
	tuned   subject = "Stock"
	kubeadm subject = "kubeadm's defaults"
)

var subjects = []subject{nacelle, tuned, kubeadm}

const startPoll = 10 * time.Millisecond

// plane is one control plane, on a lab host of its own.
type plane struct {
	*rig.API
	bench   *bench
	subject subject
	dir     string
	// first start together, and afterAPI once the API is ready.
	first, afterAPI [][]string
	processes       []*lab.Process
	// beforePods, if set, is called when the nodes of a load are ready.
	beforePods func()
}

// newPlane prepares one. memoryLimit is for Nacelle, which is told its container's.
func (b *bench) newPlane(s subject, memoryLimit int64) *plane {
	b.planes++
	name := fmt.Sprint("plane", b.planes)
	// The repository is on the machine's own disk, so that fsync is real.
	dir, err := os.MkdirTemp(resultsDir(b.T), name)
	b.Must(err)
	b.T.Cleanup(func() { _ = os.RemoveAll(dir) })
	host := b.Lab.Host(name)
	p := &plane{API: &rig.API{T: b.T, Host: host}, bench: b, subject: s, dir: dir}
	if s == nacelle {
		p.prepareNacelle(name, memoryLimit)
		return p
	}
	upstream := stock.ControlPlane{Dir: dir, API: netip.AddrPortFrom(host.IP, 6443), EtcdPort: 2379, EtcdPeerPort: 2380, KubeadmDefaults: s == kubeadm}
	upstream.Prepare(b.T)
	p.KubeconfigPath = upstream.AdminKubeconfig()
	p.first = [][]string{upstream.Etcd(b.T), upstream.APIServer(b.T)}
	p.afterAPI = [][]string{upstream.ControllerManager(b.T), upstream.Scheduler(b.T)}
	return p
}

// chartMemoryLimit is the server's by default.
const chartMemoryLimit = 1024 * mebibyte

func (p *plane) prepareNacelle(name string, memoryLimit int64) {
	b, host := p.bench, p.Host
	b.addTenant(name)
	host.LimitMemory(memoryLimit)
	host.AddHostsEntry(rig.EndpointName, b.Server.IP)
	host.AddHostsEntry(name+"-0.peers", host.IP)
	for file, content := range map[string]string{"ca.crt": string(b.Config.CAData), "token": b.token, "namespace": namespace} {
		host.WriteFile("/var/run/secrets/kubernetes.io/serviceaccount/"+file, []byte(content), 0o600)
	}
	command := []string{
		"env", "NACELLE_DATA_DIR=" + filepath.Join(p.dir, "data"), "NACELLE_RUN_DIR=/run/nacelle", "NACELLE_ENDPOINT=" + host.IP.String(),
		"NACELLE_REPLICA_HOST=" + name + "-0.peers", "KUBERNETES_SERVICE_HOST=" + rig.EndpointName, "KUBERNETES_SERVICE_PORT=6443", b.Binary,
	}
	p.KubeconfigPath = "/run/nacelle/admin.kubeconfig"
	p.first = [][]string{slices.Concat(command, []string{"sidecar", "--tenant", name}), slices.Concat(command, []string{"server", "--monitor-listen", ":8080"})}
}

// start returns when the admin can try requests. The clock began at the returned moment.
func (p *plane) start() (began time.Time) {
	p.Host.Run("rm", "-rf", "/run/nacelle") // as in a new pod
	first, afterAPI := p.hold(p.first), p.hold(p.afterAPI)
	p.processes = slices.Concat(first, afterAPI)
	began = time.Now()
	release(first)
	path := fmt.Sprintf("/proc/%d/root%s", first[0].PID, p.KubeconfigPath)
	p.await("the kubeconfig", startPoll, func() (err error) {
		p.Config, err = clientcmd.BuildConfigFromFlags("", path)
		return err
	})
	p.Config.Dial, p.Config.QPS, p.Config.WarningHandler = p.Host.DialContext, -1, rest.NoWarnings{}
	p.Config.ContentType = runtime.ContentTypeProtobuf
	p.Client = kubernetes.NewForConfigOrDie(p.Config)
	if len(afterAPI) > 0 { // started earlier, they would wait for the API in steps of a second
		p.awaitReady(5 * startPoll)
		release(afterAPI)
	}
	return began
}

// hold starts each command up to its exec, so that the lab's own work isn't timed.
func (p *plane) hold(commands [][]string) (held []*lab.Process) {
	for _, command := range commands {
		process := p.Host.Start(append([]string{"sh", "-c", `kill -STOP $$; exec "$@"`, "sh"}, command...)...)
		p.bench.await("the shell to stop", time.Millisecond, func() error {
			return unless(strings.Contains(readProc(process, "status"), "(stopped)"), "it runs")
		})
		held = append(held, process)
	}
	return held
}

func release(processes []*lab.Process) {
	for _, process := range processes {
		process.Signal(syscall.SIGCONT)
	}
}

// await gives up when a process has died.
func (p *plane) await(what string, pause time.Duration, check func() error) {
	p.T.Helper()
	p.bench.await(what, pause, func() error {
		for _, process := range p.processes {
			if process.Exited() {
				p.T.Fatalf("a process of %s exited:\n%s", p.subject, process.Output())
			}
		}
		return check()
	})
}

func (p *plane) awaitReady(pause time.Duration) {
	p.await("the API", pause, func() error {
		return p.Client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(p.Context()).Error()
	})
}

// stop ends the processes in order.
func (p *plane) stop() {
	for _, process := range slices.Backward(p.processes) {
		process.Signal(syscall.SIGTERM)
		process.Wait()
	}
}

// remove frees what the plane used, before the next one is measured.
func (p *plane) remove() {
	p.Host.PowerOff()
	p.Must(os.RemoveAll(p.dir))
	syscall.Sync()
}
