package server

import (
	"context"
	"errors"
	"net"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

// errDialRefused is the error with which a throwaway control plane refuses each connection to a webhook, aggregated API or node.
var errDialRefused = errors.New("a throwaway control plane opens no connections")

// Throwaway runs etcd and the API server on a copy of a cluster's data, so that `nacelle snapshot verify` and `nacelle upgrade
// rehearse` can read it. It runs no controllers, opens no port, and opens no connection to anything that the data refers to.
type Throwaway struct {
	// Data is a data directory into which the backup has been restored.
	Data datadir.Dir
	// Keys is an empty directory for all files that hold a key.
	Keys rundir.Dir
	// Like holds the settings to run with. If it is nil, they are the defaults. Upstream flags can name other services, so run a
	// Throwaway that has any in a sandbox.
	Like *CopySettings
	// OnDial, if set, is called for each connection that the API server tries to open, before the attempt is refused.
	OnDial func()
	backup.Header
}

// Copy is a throwaway control plane that has been started.
type Copy struct {
	// Admin is a client configuration that may do anything.
	Admin *rest.Config
	// Ready is closed when the API server is ready.
	Ready  <-chan struct{}
	server *server
}

// CheckUpgrade migrates the stored objects as a server does after its start, and then runs the upgrade check. The copy must be
// ready. The report has no finding about the room for a backup, and doesn't count the calls of APIs that the copy has served.
func (c Copy) CheckUpgrade(ctx context.Context) (upgradecheck.Report, error) {
	_ = c.server.migration.migrate(ctx) // the report names what is left
	return c.server.checkUpgrade(ctx)
}

// Run starts the control plane, calls use, and returns use's error. Run doesn't wait for the API server to be ready before it
// calls use, because one that can't read its data never becomes ready. The process must exit afterwards.
func (t Throwaway) Run(ctx context.Context, use func(context.Context, Copy) error) error {
	apiserver.SkipLookupOfNodeNames()
	apiListener, etcdListener := newMemoryListener(), newMemoryListener()
	core, err := t.prepare(ctx, apiListener)
	if err != nil {
		return err
	}
	core.etcd.ServeClientsOn(etcdListener)
	core.api.Detach()
	admin, err := clientcmd.BuildConfigFromFlags("", t.Keys.Path(rundir.LocalKubeconfig))
	if err != nil {
		return err
	}
	admin.Dial = apiListener.dial

	running, stop := context.WithCancel(ctx)
	defer stop()
	apiReady, result := make(chan struct{}), make(chan error, 1)
	runAPI := func(ctx context.Context) error {
		return core.api.Run(ctx, t.apiWiring(core, etcdListener), func() { close(apiReady) })
	}
	runReader := func(ctx context.Context) error {
		select {
		case <-core.api.Built():
		case <-ctx.Done():
			result <- ctx.Err()
			return nil
		}
		result <- use(ctx, Copy{Admin: admin, Ready: apiReady, server: &server{
			core:             core,
			apiCalls:         newAPICallLog(core.etcd, time.Now(), core.plan.Previous),
			migration:        &storageMigration{core: core, needed: lifecycle.NewTrigger()},
			nextGateProblems: core.config.gateProblemsAtNextVersion,
		}})
		stop()
		<-ctx.Done()
		return nil
	}
	err = lifecycle.Run(running,
		core.etcdWithoutPeers(t.Identity.ID, 5*time.Second),
		lifecycle.Component{Name: "kube-apiserver", StopTimeout: 2 * time.Second, Run: readyAtOnce(runAPI)},
		lifecycle.Component{Name: "reader", StopTimeout: time.Second, Run: readyAtOnce(runReader)},
	)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return <-result
}

// prepare checks the restored data, and writes the certificates and keys that etcd and the API server need.
func (t Throwaway) prepare(ctx context.Context, apiListener net.Listener) (*core, error) {
	cfg, err := t.config()
	if err != nil {
		return nil, err
	}
	cfg.apiListener = apiListener
	plan, err := cfg.DataDir.Plan(t.Identity, cfg.Cluster.Network)
	if err != nil {
		return nil, cfg.explainPlanError(ctx, t.Identity, err)
	}
	core, err := newCore(ctx, cfg, t.Identity, plan)
	if err != nil {
		return nil, err
	}
	store, id := identity.File(t.Keys.Path("throwaway-identity.json")), *t.Identity
	id.Generation = 0 // the store is empty
	if err := store.Save(ctx, &id); err != nil {
		return nil, err
	}
	return core, core.newSidecar(store).Issue(ctx, time.Now())
}

// config returns the server's settings, adjusted for reading a copy. It ignores environment variables.
func (t Throwaway) config() (Config, error) {
	var cfg Config
	if err := config.LoadFile("", cfg.Declare); err != nil {
		return Config{}, err
	}
	cfg.Dirs = Dirs{DataDir: t.Data, runDir: t.Keys}
	cfg.Storage.Quota = 64 << 30
	cfg.Backups.BeforeUpgrade = false
	if t.Like != nil {
		err := t.Like.applyTo(&cfg)
		return cfg, err
	}
	cfg.Cluster.Domain = t.Settings.Domain
	cfg.APIServerArgs = config.Pairs("watch-cache", "false")
	return cfg, nil
}

func (t Throwaway) apiWiring(core *core, etcdListener memoryListener) apiserver.Wiring {
	connections := core.apiWiring()
	connections.DialEtcd = etcdListener.dial
	// This gate never opens, so whatever upstream starts only after /readyz succeeds never runs on the copy.
	connections.Gates = []*lifecycle.Gate{lifecycle.NewGate("throwaway")}
	connections.Components = func() map[string]error { return nil }
	connections.Egress = func(factory informers.SharedInformerFactory) (utilnet.DialFunc, error) {
		factory.Core().V1().Nodes().Informer() // the upgrade check reads it, so the API server must start it
		return t.refuseDial, nil
	}
	return connections
}

func (t Throwaway) refuseDial(context.Context, string, string) (net.Conn, error) {
	if t.OnDial != nil {
		t.OnDial()
	}
	return nil, errDialRefused
}
