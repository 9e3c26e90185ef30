package server

import (
	"context"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/pkg/internal/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
)

// ErrDialsNothing is what a throwaway control plane gets for every webhook, aggregated API and node.
var ErrDialsNothing = errors.New("a throwaway control plane dials nothing")

func dialNothing(context.Context, string, string) (net.Conn, error) { return nil, ErrDialsNothing }

// Throwaway is etcd and the API server on a copy of a cluster's data. No controller runs, and nothing is dialled.
type Throwaway struct {
	Data datadir.Dir
	// Keys is an empty directory for everything that holds a key.
	Keys rundir.Dir
	snapshot.Header
}

// Run calls use with an all-powerful credential, as soon as etcd runs: an API
// server that can't read its data never gets ready. The process must exit afterwards.
func (t Throwaway) Run(ctx context.Context, use func(ctx context.Context, admin *rest.Config, ready <-chan struct{}) error) error {
	s, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	admin, err := clientcmd.BuildConfigFromFlags("", t.Keys.Path(rundir.LocalKubeconfig))
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	apiReady, outcome := make(chan struct{}), make(chan error, 1)
	err = lifecycle.Run(running,
		lifecycle.Component{Name: "etcd", StopWithin: 5 * time.Second, Run: s.runLoneMember},
		lifecycle.Component{Name: "kube-apiserver", StopWithin: 2 * time.Second, Run: readyAtOnce(func(ctx context.Context) error {
			return s.runAPI(ctx, func() { close(apiReady) })
		})},
		lifecycle.Component{Name: "reader", StopWithin: time.Second, Run: readyAtOnce(func(ctx context.Context) error {
			outcome <- use(ctx, admin, apiReady)
			stop()
			<-ctx.Done()
			return nil
		})},
	)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return <-outcome
}

func (t Throwaway) prepare(ctx context.Context) (*server, error) {
	s := newServer(Config{})
	cfg := &s.config
	if err := config.LoadFile("", cfg.Declare); err != nil { // the defaults, whatever the environment says
		return nil, err
	}
	cfg.Dirs, cfg.Listen, cfg.Cluster.Domain = Dirs{DataDir: t.Data, runDir: t.Keys}, "127.0.0.1:0", t.Settings.Domain
	cfg.Storage.Quota = 64 << 30
	cfg.APIServerArgs = config.Pairs("watch-cache", "false",
		"disable-admission-plugins", "MutatingAdmissionWebhook,ValidatingAdmissionWebhook,MutatingAdmissionPolicy,ValidatingAdmissionPolicy")
	s.dialsNothing, s.hub, s.identityID = true, tunnel.NewHub(), t.Identity.ID
	apiserver.SkipLookupOfNodeNames()

	var err error
	s.plan, err = cfg.DataDir.Plan(t.Identity, t.Settings.Network)
	if err := s.configure(ctx, t.Identity, err); err != nil {
		return nil, err
	}
	store, id := identity.File(t.Keys.Path("throwaway-identity.json")), *t.Identity
	id.Generation = 0
	if err := store.Save(ctx, &id); err != nil {
		return nil, err
	}
	s.sidecar = cfg.NewSidecar(store, s.listener.Addr().String())
	return s, s.sidecar.Issue(ctx, time.Now())
}
