package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sidecar"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sidecar/noderollout"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/selfbinary"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/tunnel"
)

// Config holds the settings of `nacelle server`. Declare describes each of them.
type Config struct {
	Dirs
	ReplicaHost    cluster.ReplicaHost
	MonitorListen  string
	Listen         string
	SANs           []string
	Cluster        cluster.Settings
	DialDirectly   []tunnel.Destination
	CertLifetime   time.Duration
	CAFiles        rotation.CAFiles
	KeyType        identity.KeyType
	Storage        StorageConfig
	Backups        backupconfig.ScheduleConfig
	ShutdownDelay  time.Duration
	WorkerBinaries selfbinary.Offer
	WorkerUpgrades noderollout.Config
	Tuning         bool
	Verbosity      int

	APIServerArgs, ManagerArgs, SchedulerArgs, EtcdArgs []config.Arg

	// Given is the text of the settings that the user gave, for `nacelle report`.
	Given []config.Arg
	// apiListener, if set, takes the place of the port that Listen names.
	apiListener net.Listener
}

// Dirs holds the directories of a server's files. Other commands use them to find a running server.
type Dirs struct {
	DataDir datadir.Dir
	// runDir is empty if the run directory is inside the data directory.
	runDir rundir.Dir
}

// Declare adds the settings to set.
func (d *Dirs) Declare(set *config.Set) {
	config.Value(set, (*string)(&d.DataDir), "data-dir", string(datadir.Default()),
		"`directory` of the cluster's data and identity", config.Path)
	config.Value(set, (*string)(&d.runDir), "run-dir", "",
		"`directory` of the certificates and kubeconfigs that are derived from the identity (default: in the data directory)", config.Path)
}

// Run returns the run directory.
func (d Dirs) Run() rundir.Dir { return cmp.Or(d.runDir, d.DataDir.Run()) }

// AdminKubeconfig returns the path of the admin's kubeconfig. If --run-dir is set, the file is there,
// so that its key is not stored in the data directory.
func (d Dirs) AdminKubeconfig() string {
	if d.runDir != "" {
		return datadir.Dir(d.runDir).AdminKubeconfig()
	}
	return d.DataDir.AdminKubeconfig()
}

// Declare adds the settings to set.
func (c *Config) Declare(set *config.Set) {
	c.Dirs.Declare(set)
	config.Value(set, &c.Listen, "listen", "",
		"`address` to serve the API on (default 127.0.0.1:6443, or :6443 once --endpoint is set)", cluster.ParseListen)
	config.Value(set, &c.Cluster.Endpoint, "endpoint", "", "`host[:port]` at which workers and users reach the API", cluster.ParseEndpoint)
	config.List(set, &c.SANs, "san", "additional DNS `names` or IP addresses for the API's certificate", cluster.ParseSAN)
	config.List(set, (*[]netip.Prefix)(&c.Cluster.Services), "service-cidr",
		"`ranges` of Service addresses, one for each IP family; fixed at the first start (default 10.96.0.0/12)", cluster.ParseRange)
	config.List(set, (*[]netip.Prefix)(&c.Cluster.Pods), "pod-cidr",
		"`ranges` of pod addresses, one for each IP family; can only be widened later (default 10.244.0.0/16)", cluster.ParseRange)
	config.Value(set, &c.Cluster.Domain, "cluster-domain", "cluster.local", "DNS `domain` of Services", parseDNSName)
	config.Value(set, &c.Cluster.KubernetesVersion, "kubernetes-version", "",
		"minor `version` of Kubernetes to serve; it is remembered, and rises by one at a time (default: that of the binary)",
		cluster.ParseServedMinor)
	config.Value(set, &c.CertLifetime, "cert-lifetime", "365d",
		"`duration` for which certificates are valid", config.Duration(time.Minute))
	c.CAFiles.Declare(set, "for a new cluster, or as the target of the next CA rotation")
	rotation.DeclareKeyType(set, &c.KeyType,
		"for a new cluster and for the next rotation (default: the cluster's current type, or ecdsa for a new cluster)")
	c.Storage.Declare(set)
	c.Backups.Declare(set)
	config.Value(set, &c.ShutdownDelay, "shutdown-delay", "0s",
		"`duration` for which to keep serving after SIGTERM, while reporting not ready", config.Duration(0))
	config.Value(set, &c.MonitorListen, "monitor-listen", "",
		"`address` to serve /livez, /readyz and /metrics on, in plain HTTP with no authentication", cluster.ParseListen)
	config.Value(set, &c.ReplicaHost, "replica-host", "",
		"in a StatefulSet, the pod's stable DNS `name`; the identity then comes from a nacelle sidecar", cluster.ParseReplicaHost)

	config.Bool(set, &c.Cluster.Tunnel, "tunnel", true,
		"reach nodes, pods and Services through the agents' tunnels; false dials them directly")
	config.List(set, &c.DialDirectly, "dial-directly",
		"`destinations` (HOST, HOST:PORT or CIDR) to dial without the tunnel", tunnel.ParseDestination)
	config.Bool(set, &c.Cluster.PodNetwork, "pod-network", true, "give pods a VXLAN network; false leaves that to your own CNI")
	config.OptionalBool(set, &c.Cluster.NetworkPolicy, "network-policy",
		"enforce NetworkPolicy in the pod network (default: true, except in a cluster that is older than this setting)")
	config.Bool(set, &c.Cluster.KubeProxy, "kube-proxy", true, "run kube-proxy on every node")
	config.Bool(set, &c.Cluster.DNS, "dns", true, "run CoreDNS")
	config.Bool(set, &c.Cluster.MetricsServer, "metrics-server", false, "run metrics-server, for \"kubectl top\" and autoscalers")
	config.Bool(set, &c.Cluster.LocalStorage, "local-storage", false, "offer a default StorageClass of volumes on the nodes' own disks")
	config.Bool(set, &c.Cluster.NodeLoadBalancer, "node-load-balancer", false, "serve LoadBalancer Services on the nodes' addresses")
	config.Value(set, &c.Cluster.ImageMirror, "image-mirror", "", "`registry` to pull all of Nacelle's images from", cluster.ParseMirror)
	config.Value(set, &c.Cluster.AgentImage, "agent-image", "",
		"Nacelle's `image`, which runs the agent on nodes that were joined with kubeadm", cluster.ParseImage)
	config.Value(set, &c.Cluster.AgentImagePullSecret, "agent-image-pull-secret", "",
		"`name` of the Secret in kube-system with which to pull --agent-image", parseDNSName)
	config.Value(set, &c.Cluster.Manifests, "manifests", "",
		"`directory` of YAML and JSON files to keep applied; objects that leave them are deleted", config.Path)
	config.Value(set, &c.WorkerBinaries, "worker-binary-dir", defaultWorkerBinaryDir,
		"`directory` with this version of nacelle for workers of other architectures, in files such as nacelle-linux-arm64",
		parseWorkerBinaries)
	config.Value(set, &c.WorkerUpgrades.Automatic, "worker-upgrades", "manual",
		"`mode` of upgrading workers to the server's binary: auto, or manual with \"nacelle upgrade nodes\"", parseIsAutomatic)
	config.Value(set, &c.WorkerUpgrades.MaxUnavailable, "worker-max-unavailable", "1",
		"`number` of workers that --worker-upgrades=auto upgrades at a time", config.Integer(1, nodeupgrade.MaxUnavailableLimit))

	config.Bool(set, &c.Tuning, "tuning", true,
		"use the speed-ups that depend on Kubernetes' internals; false runs upstream's own code in their place")
	config.Args(set, &c.APIServerArgs, "apiserver-arg", "kube-apiserver")
	config.Args(set, &c.ManagerArgs, "controller-manager-arg", "kube-controller-manager")
	config.Args(set, &c.SchedulerArgs, "scheduler-arg", "kube-scheduler")
	config.Args(set, &c.EtcdArgs, "etcd-arg", "etcd")
	logging.Declare(set, &c.Verbosity)
}

// defaultWorkerBinaryDir need not exist. An image that is built on Nacelle's can put files there.
const defaultWorkerBinaryDir = "/usr/local/lib/nacelle"

func parseWorkerBinaries(text string) (selfbinary.Offer, error) {
	dir, err := config.Path(text)
	if err != nil {
		return selfbinary.Offer{}, err
	}
	if _, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) && dir == defaultWorkerBinaryDir {
		return selfbinary.Offer{}, nil
	}
	return selfbinary.ParseOffer(dir)
}

func parseIsAutomatic(text string) (bool, error) {
	mode, err := config.OneOf("manual", "auto")(text)
	return mode == "auto", err
}

func parseDNSName(text string) (string, error) {
	name := strings.TrimSuffix(strings.ToLower(text), ".")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("found %q, want letters, digits, dashes and dots", text)
	}
	return name, nil
}

// isReplica reports whether the server runs in a StatefulSet's pod, next to a sidecar container.
func (c *Config) isReplica() bool { return !c.ReplicaHost.IsZero() }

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

// SidecarConfig returns the settings for the sidecar of a server that listens on address.
func (c *Config) SidecarConfig(address string) sidecar.Config {
	host, port, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return sidecar.Config{
		Run:             c.Run(),
		Cluster:         c.Cluster.WithAPINames(append(c.SANs, host)...),
		LocalServer:     "https://" + net.JoinHostPort(host, port),
		AdminKubeconfig: c.AdminKubeconfig(),
		CertLifetime:    c.CertLifetime,
		CAFiles:         c.CAFiles,
		KeyType:         c.KeyType,
		WorkerUpgrades:  c.WorkerUpgrades,
	}
}

// Check validates the settings without looking at the data directory. It is for a caller that already has an error
// to report and wants to show all problems at once. Run does these checks itself.
func (c *Config) Check() error {
	var networkErr error
	if len(c.Cluster.Services) > 0 && len(c.Cluster.Pods) > 0 {
		networkErr = c.Cluster.ValidateNew()
	}
	settings := c.Cluster
	settings.Network = cluster.Network{}.WithDefaults()
	_, componentsErr := c.newEmbedded(settings, nil)
	return errors.Join(networkErr, componentsErr)
}
