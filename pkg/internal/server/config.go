package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nacelle-k8s/nacelle/pkg/internal/addons"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/sidecar"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
)

// Config is every setting of `nacelle server`.
type Config struct {
	Dirs
	ReplicaHost   cluster.ReplicaHost
	MonitorListen string
	Listen        string
	SANs          []string
	Cluster       cluster.Settings
	DialDirectly  []tunnel.Destination
	CertLifetime  time.Duration
	CAFiles       rotation.CAFiles
	Storage       StorageConfig
	Snapshots     snapshot.ScheduleConfig
	ShutdownDelay time.Duration
	Verbosity     int

	APIServerArgs, ManagerArgs, SchedulerArgs, EtcdArgs []config.Arg
}

// Dirs are where a server keeps its files. Other commands find it by them.
type Dirs struct {
	DataDir datadir.Dir
	// runDir is empty where the derived files live in the data directory.
	runDir rundir.Dir
}

// Declare ties the settings to set.
func (d *Dirs) Declare(set *config.Set) {
	config.Value(set, (*string)(&d.DataDir), "data-dir", string(datadir.Default()), "`directory` of the cluster's data and identity", config.Path)
	config.Value(set, (*string)(&d.runDir), "run-dir", "", "`directory` of the certificates and kubeconfigs that are derived from the identity (default: in the data directory)", config.Path)
}

// Run returns the directory of the derived files.
func (d Dirs) Run() rundir.Dir { return cmp.Or(d.runDir, d.DataDir.Run()) }

// AdminKubeconfig returns the path of the admin's kubeconfig. With --run-dir, no key of it reaches the data directory.
func (d Dirs) AdminKubeconfig() string {
	return datadir.Dir(cmp.Or(string(d.runDir), string(d.DataDir))).AdminKubeconfig()
}

// Declare ties the settings to set.
func (c *Config) Declare(set *config.Set) {
	c.Dirs.Declare(set)
	config.Value(set, &c.Listen, "listen", "", "`address` to serve the API on (default 127.0.0.1:6443, or :6443 once --endpoint is set)", cluster.ParseListen)
	config.Value(set, &c.Cluster.Endpoint, "endpoint", "", "`host[:port]` at which workers and users reach the API", cluster.ParseEndpoint)
	config.List(set, &c.SANs, "san", "more `names` or addresses for the API's certificate", cluster.ParseSAN)
	config.List(set, (*[]netip.Prefix)(&c.Cluster.Services), "service-cidr", "`ranges` of Service addresses, one for each IP family; fixed at the first start (default 10.96.0.0/12)", cluster.ParseRange)
	config.List(set, (*[]netip.Prefix)(&c.Cluster.Pods), "pod-cidr", "`ranges` of pod addresses, one for each IP family; can only be widened later (default 10.244.0.0/16)", cluster.ParseRange)
	config.Value(set, &c.Cluster.Domain, "cluster-domain", "cluster.local", "DNS `domain` of Services", parseDNSName)
	config.Value(set, &c.CertLifetime, "cert-lifetime", "365d", "`duration` for which certificates are valid", config.Duration(time.Minute))
	c.CAFiles.Declare(set, "for a new cluster, or as the target of the next CA rotation")
	c.Storage.Declare(set)
	c.Snapshots.Declare(set)
	config.Value(set, &c.ShutdownDelay, "shutdown-delay", "0s", "`duration` for which to go on serving, unready, after SIGTERM", config.Duration(0))
	config.Value(set, &c.MonitorListen, "monitor-listen", "", "`address` to serve /livez, /readyz and /metrics on, in plain HTTP with no authentication", cluster.ParseListen)
	config.Value(set, &c.ReplicaHost, "replica-host", "", "in a StatefulSet, the pod's stable DNS `name`; the identity then comes from a nacelle sidecar", cluster.ParseReplicaHost)

	config.Bool(set, &c.Cluster.Tunnel, "tunnel", true, "reach nodes, pods and Services through the agents' tunnels; false dials them directly")
	config.List(set, &c.DialDirectly, "dial-directly", "`destinations` (HOST, HOST:PORT or CIDR) to dial without the tunnel", tunnel.ParseDestination)
	config.Bool(set, &c.Cluster.PodNetwork, "pod-network", true, "give pods a VXLAN network; false leaves that to your own CNI")
	config.Bool(set, &c.Cluster.KubeProxy, "kube-proxy", true, "run kube-proxy on every node")
	config.Bool(set, &c.Cluster.DNS, "dns", true, "run CoreDNS")
	config.Value(set, &c.Cluster.ImageMirror, "image-mirror", "", "`registry` to pull all of Nacelle's images from", addons.ParseMirror)
	config.Value(set, &c.Cluster.AgentImage, "agent-image", "", "Nacelle's `image`, for the agent on nodes that kubeadm joins", addons.ParseImage)
	config.Value(set, &c.Cluster.AgentImagePullSecret, "agent-image-pull-secret", "", "`name` of the Secret in kube-system to pull it with", parseDNSName)

	config.Args(set, &c.APIServerArgs, "apiserver-arg", "kube-apiserver")
	config.Args(set, &c.ManagerArgs, "controller-manager-arg", "kube-controller-manager")
	config.Args(set, &c.SchedulerArgs, "scheduler-arg", "kube-scheduler")
	config.Args(set, &c.EtcdArgs, "etcd-arg", "etcd")
	logging.Declare(set, &c.Verbosity)
}

func parseDNSName(text string) (string, error) {
	name := strings.TrimSuffix(strings.ToLower(text), ".")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("found %q, want letters, digits, dashes and dots", text)
	}
	return name, nil
}

// ListenAddress returns --listen, or its default.
func (c *Config) ListenAddress() string {
	if c.Listen != "" {
		return c.Listen
	}
	if c.Cluster.Endpoint.IsZero() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(cluster.DefaultPort))
	}
	return net.JoinHostPort("", strconv.Itoa(cluster.DefaultPort))
}

// NewSidecar returns the sidecar of a server that listens on address.
func (c *Config) NewSidecar(store identity.Store, address string) *sidecar.Sidecar {
	host, port, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return &sidecar.Sidecar{
		Store:           store,
		Run:             c.Run(),
		Cluster:         c.Cluster.WithAPINames(append(c.SANs, host)...),
		LocalServer:     "https://" + net.JoinHostPort(host, port),
		AdminKubeconfig: c.AdminKubeconfig(),
		CertLifetime:    c.CertLifetime,
		CAFiles:         c.CAFiles,
		Changed:         lifecycle.NewTrigger(),
	}
}

// Check reports what is wrong with the settings alone, for a caller that
// already has errors to show and wants them all together.
func (c *Config) Check() error {
	settings := c.Cluster
	settings.Network = cluster.Network{}.WithDefaults()
	_, err := c.newParts(settings, nil)
	if len(c.Cluster.Services) > 0 && len(c.Cluster.Pods) > 0 {
		err = errors.Join(c.Cluster.Validate(), err)
	}
	return err
}
