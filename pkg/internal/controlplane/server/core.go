package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/controllers"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/loadbalancer"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sidecar"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/tunnel"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// core is what a single server, a replica and a throwaway control plane have in common:
// the embedded components, configured but not yet started, and the API's open port.
type core struct {
	embedded
	// config has the address ranges and the version of Kubernetes that the cluster really uses.
	config   Config
	plan     datadir.Plan
	listener *tunnel.Listener
	// hub is nil if the tunnel is off.
	hub *tunnel.Hub
	// client returns a client of the API server, for what no cache holds. It must not be called before the API server runs.
	client func() kubernetes.Interface
}

// embedded holds everything whose settings are checked when it is created.
type embedded struct {
	etcd        *etcd.Member
	api         *apiserver.Server
	controllers *controllers.Controllers
	balancer    *loadbalancer.Balancer
	// bucket is nil unless scheduled backups are copied to S3.
	bucket *backup.Bucket
}

// newCore checks the settings and opens the API's port. It writes nothing. id is nil before the first start.
func newCore(ctx context.Context, cfg Config, id *identity.Identity, plan datadir.Plan) (*core, error) {
	plan, err := plan.Serving(cfg.Cluster.KubernetesVersion, id)
	if err != nil {
		return nil, cfg.explainPlanError(ctx, id, err)
	}
	cfg.Cluster.Network, cfg.Cluster.KubernetesVersion = plan.Network, plan.Version
	parts, err := cfg.newEmbedded(cfg.Cluster, id)
	if err != nil {
		return nil, err
	}
	if err := kubeflags.ApplyFeatureGates(); err != nil {
		return nil, err
	}
	if err := errors.Join(parts.api.Validate(ctx), parts.controllers.Validate()); err != nil {
		return nil, err
	}
	listener, err := cfg.listenForAPI()
	if err != nil {
		return nil, err
	}
	var hub *tunnel.Hub
	if cfg.Cluster.Tunnel {
		hub = tunnel.NewHub()
	}
	// This can't panic: the running API server has already made clients from the same configuration.
	client := sync.OnceValue(func() kubernetes.Interface { return kubernetes.NewForConfigOrDie(parts.api.Loopback()) })
	return &core{embedded: parts, config: cfg, plan: plan, listener: tunnel.NewListener(listener), hub: hub, client: client}, nil
}

// newEmbedded configures the embedded components, and reports all invalid settings together. id is nil before the first start.
func (c Config) newEmbedded(settings cluster.Settings, id *identity.Identity) (embedded, error) {
	c, versionErr := c.withEmulatedVersion()
	member, etcdErr := etcd.New(etcd.Config{
		Dir: c.DataDir.Etcd(), Run: c.Run(), Host: c.ReplicaHost, Args: c.EtcdArgs,
		QuotaBytes: c.Storage.Quota, VolumeBytes: c.Storage.VolumeSize,
	})
	api, apiErr := apiserver.New(apiserver.Config{
		Cluster: settings, Run: c.Run(), Args: c.APIServerArgs, ImportedIssuers: id.ImportedIssuers(), Tuning: c.Tuning,
	})
	balancer, balancerController := c.newBalancer(api)
	managers, managersErr := controllers.New(controllers.Config{
		Network: settings.Network, Run: c.Run(), CertLifetime: c.CertLifetime, Tuning: c.Tuning,
		ManagerArgs: c.ManagerArgs, SchedulerArgs: c.SchedulerArgs, ImportedManagerArgs: id.ImportedManagerArgs(),
		Addons: []controllers.AddonController{localStorageController(settings), balancerController},
	})
	bucket, bucketErr := backup.ScheduledBucket(c.Backups, c.isReplica())
	gatesErr := upstreamflags.CheckGates(c.APIServerArgs, c.ManagerArgs, c.SchedulerArgs)
	err := errors.Join(versionErr, etcdErr, apiErr, managersErr, bucketErr, gatesErr, checkNetworkPolicySetting(settings))
	return embedded{etcd: member, api: api, controllers: managers, bucket: bucket, balancer: balancer}, err
}

// newSidecar returns a sidecar that runs in this process.
func (c *core) newSidecar(store identity.Store) *sidecar.Sidecar {
	return sidecar.NewInProcess(c.config.SidecarConfig(c.listener.Addr().String()), store)
}

// etcdWithoutPeers returns the component that runs etcd as a cluster of one member. It is ready once both the database
// and the data directory record which identity they belong to.
func (c *core) etcdWithoutPeers(identityID string, stopTimeout time.Duration) lifecycle.Component {
	run := func(ctx context.Context, ready func()) error {
		return c.etcd.Run(ctx, nil, func() error {
			if err := c.etcd.Bind(ctx, identityID, c.plan.Bootstrapping); err != nil {
				return err
			}
			if err := c.plan.Commit(identityID); err != nil {
				return err
			}
			ready()
			return nil
		})
	}
	return lifecycle.Component{Name: "etcd", StopTimeout: stopTimeout, Run: run}
}

// apiWiring connects the API server to its port and to etcd, which must already run. The caller adds the rest.
func (c *core) apiWiring() apiserver.Wiring {
	return apiserver.Wiring{
		Listener:   c.listener,
		EtcdURL:    c.etcd.URL(),
		EtcdLog:    etcd.ClientLogger(),
		Store:      c.etcd,
		WrapEtcd:   etcd.WithAPIErrors,
		DirectEtcd: c.etcd.Direct,
		LocalEtcd:  c.etcd.Local(),
	}
}

func (c *Config) listenForAPI() (net.Listener, error) {
	if c.apiListener != nil {
		return c.apiListener, nil
	}
	return listen("--listen", c.ListenAddress())
}

// listen opens a TCP port. Its errors name the flag that sets the address.
func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("can't listen on %s: the port is in use\n"+
			"Stop the program that has it, or choose another with %s", address, flag)
	case err != nil:
		return nil, fmt.Errorf("can't listen on %s: %w\n"+
			"Choose an address of this machine, and a port above 1023, with %s", address, errors.Unwrap(err), flag)
	}
	return listener, nil
}
