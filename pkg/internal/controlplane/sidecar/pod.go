package sidecar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sidecar/hostcluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bootstraptoken"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// Pod holds the additional settings of a sidecar that runs in its own container.
type Pod struct {
	// Tenant is the name of the tenant's StatefulSet and Service.
	Tenant string
	Host   cluster.ReplicaHost
	// Data is the server's data directory, which the sidecar only reads.
	Data datadir.Dir
	// VolumeSize is the server's --storage-volume-size.
	VolumeSize int64
	// NodePortHost is the host at which the Service's NodePort is reached. It may be empty.
	NodePortHost string
	// JoinTTL is the lifetime of the published join tokens. If it is 0, no join command is published.
	JoinTTL time.Duration
}

// RunInPod runs a sidecar in its own container. It returns when ctx has ended and the server has stopped too,
// because a server that is leaving etcd needs the sidecar until it is done.
func RunInPod(ctx context.Context, cfg Config, pod Pod) error {
	syncNeeded := lifecycle.NewTrigger()
	volumeChanged := lifecycle.NewTrigger()
	tenant, err := hostcluster.Connect(ctx, pod.Tenant, func() { syncNeeded.Fire(); volumeChanged.Fire() })
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the sidecar was asked to stop
	}
	if err != nil {
		return err
	}
	env := &inPod{config: cfg, pod: pod, tenant: tenant, syncNeeded: syncNeeded, problems: newProblemFile(cfg.Run)}
	s := newSidecar(cfg, tenant.Identity(), env, syncNeeded, env.problems)

	if err := env.checkIdentityNotLost(ctx); err != nil {
		return err
	}
	id, err := s.EnsureIdentity(ctx, time.Now())
	if err != nil {
		return err
	}
	logging.Log().Info("Starting the sidecar", "identity", id.ID, "existingCluster", id.Initialized)
	go env.protectVolumeClaim(ctx)

	grower := &volumeGrower{tenant: tenant, pod: pod, dir: cfg.Run, changed: volumeChanged}
	running, stop := env.untilServerStops(ctx)
	defer stop()
	return lifecycle.Run(running,
		lifecycle.Component{Name: "volume", StopTimeout: time.Second, Run: grower.run},
		lifecycle.Component{Name: "certificates", StopTimeout: time.Second, Run: s.SyncCredentials},
		lifecycle.Component{Name: "cluster", StopTimeout: time.Second, Run: func(ctx context.Context, ready func()) error {
			ready()
			return s.ReconcileCluster(ctx, env.writeSettledFile)
		}},
	)
}

// inPod is the environment of a sidecar in its own container. It reads the tenant's StatefulSet and Service in the
// hosting cluster, and publishes to Secrets there.
type inPod struct {
	config Config
	pod    Pod
	tenant *hostcluster.Tenant
	// syncNeeded and problems are shared with the Sidecar.
	syncNeeded lifecycle.Trigger
	problems   *problemFile

	// published describes the admin's kubeconfig as this sidecar last published it.
	published atomic.Pointer[status.Credential]
	// publishing lets only one call of publish run at a time. It also guards lastCreated.
	publishing sync.Mutex
	// lastCreated is the join token that this process created last.
	lastCreated bootstraptoken.Token
}

func (p *inPod) addresses() hostcluster.Addresses { return p.tenant.Addresses(p.pod.NodePortHost) }

func (p *inPod) observe() observation {
	addresses := p.addresses()
	settings := p.config.Cluster
	if settings.Endpoint.IsZero() {
		settings.Endpoint = addresses.Outside
	}
	return observation{
		settings:          settings.WithAPINames(slices.Concat(settings.APINames, addresses.Names)...),
		internalServer:    addresses.InCluster.URL(),
		etcdPeerNames:     []string{p.pod.Host.String()},
		ordinal:           p.pod.Host.Ordinal,
		replicas:          p.tenant.Replicas(),
		verifySeconds:     p.tenant.VerifySeconds(),
		declaredRotations: p.tenant.Annotation(rotation.Annotation),
		move:              moveproto.ParseOrder(p.tenant.Annotation(moveproto.Annotation)),
		published:         p.published.Load(),
	}
}

func (p *inPod) role() rundir.Role { return p.config.Run.Role() }

func (p *inPod) checkReplicas() error { return p.tenant.CheckReplicas() }

// heartbeat tells the server that the sidecar is alive, and repairs the identity's Secret if that is needed.
func (p *inPod) heartbeat(ctx context.Context) error {
	heartbeatErr := p.config.Run.Heartbeat()
	repairErr := p.tenant.RepairIdentity(ctx)
	return errors.Join(heartbeatErr, repairErr)
}

// checkIdentityNotLost returns an error if the volume holds a cluster whose identity is gone. A new identity must not be created then.
func (p *inPod) checkIdentityNotLost(ctx context.Context) error {
	holdsCluster, err := p.pod.Data.HoldsCluster()
	if err != nil {
		return err
	}
	_, err = p.tenant.Identity().Load(ctx)
	if holdsCluster && errors.Is(err, identity.ErrNotFound) {
		return fmt.Errorf("the volume holds a cluster, but Secret %s-identity is missing, "+
			"and without it the cluster's Secrets can't be read\n"+
			"Restore that Secret from a backup, or delete the tenant's volumes for a new cluster", p.tenant.Name)
	}
	return nil
}

func (p *inPod) protectVolumeClaim(ctx context.Context) {
	// Retry fails only when ctx ends.
	_ = lifecycle.Retry(ctx, "Protecting the volume's claim from Argo CD", time.Minute, func(ctx context.Context) error {
		return p.tenant.ProtectClaim(ctx, p.pod.Host.Name())
	})
}

// untilServerStops returns a context that ends once ctx has ended and the server has released its lock on the data directory.
func (p *inPod) untilServerStops(ctx context.Context) (context.Context, context.CancelFunc) {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		logging.Hold()
		if lock, err := filelock.Wait(string(p.pod.Data)); err == nil {
			lock.Release()
		}
		stop()
	})
	return running, stop
}

func (p *inPod) writeSettledFile() {
	if err := p.config.Run.Write(rundir.SettledFile, nil); err != nil {
		logging.Log().Error(err, "Could not tell the server that the sidecar has reconciled the cluster")
	}
}
