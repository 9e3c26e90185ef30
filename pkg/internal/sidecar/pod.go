package sidecar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/hosting"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/invite"
	"github.com/nacelle-k8s/nacelle/pkg/internal/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
)

// Pod is what a sidecar in its own container has besides.
type Pod struct {
	Tenant *hosting.Tenant
	Host   cluster.ReplicaHost
	// Data is the server's, which the sidecar only reads.
	Data datadir.Dir
	// NodeHost is where the Service's NodePort is reached, if anywhere.
	NodeHost string
	// JoinTTL is the lifetime of the published tokens. 0 publishes none.
	JoinTTL time.Duration

	publishing sync.Mutex
}

func (p *Pod) addresses() hosting.Addresses { return p.Tenant.Addresses(p.NodeHost) }

// RunInPod does all duties until ctx ends and the server has stopped, since a
// server that is leaving depends on the sidecar to the last.
func (s *Sidecar) RunInPod(ctx context.Context) error {
	holdsCluster, err := s.Pod.Data.HoldsCluster()
	if err != nil {
		return err
	}
	if _, err := s.Store.Load(ctx); errors.Is(err, identity.ErrNotFound) && holdsCluster {
		return fmt.Errorf("the volume holds a cluster, but Secret %s-identity is missing, and without it the cluster's Secrets can't be read\n"+
			"Restore that Secret from a backup, or delete the tenant's volumes for a new cluster", s.Pod.Tenant.Name)
	}
	id, err := s.EnsureIdentity(ctx, time.Now())
	if err != nil {
		return err
	}
	logging.Log().Info("Starting the sidecar", "identity", id.ID, "existingCluster", id.Founded)

	lingering, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() {
		logging.Hold()
		if lock, err := filelock.Wait(string(s.Pod.Data)); err == nil {
			lock.Release()
		}
		stop()
	})
	return lifecycle.Run(lingering,
		lifecycle.Component{Name: "certificates", StopWithin: time.Second, Run: s.KeepCredentials},
		lifecycle.Component{Name: "cluster", StopWithin: time.Second, Run: func(ctx context.Context, ready func()) error {
			ready()
			return s.KeepCluster(ctx, func() {
				if err := s.Run.Write(rundir.SettledFile, nil); err != nil {
					logging.Log().Error(err, "Could not tell the server that it may be ready")
				}
			})
		}},
	)
}

// keepPublished keeps the tenant's Secrets in the hosting cluster current. It calls tried after each attempt.
func (s *Sidecar) keepPublished(ctx context.Context, client kubernetes.Interface, settings cluster.Settings, tried func()) error {
	defer s.Changed.Pull()
	defer s.published.Store(nil)
	period := time.Minute
	if s.Pod.JoinTTL > 0 {
		period = min(period, s.Pod.JoinTTL/10)
	}
	for {
		_ = lifecycle.Retry(ctx, "Publishing the tenant's Secrets", 10*time.Second, func(ctx context.Context) error {
			err := s.report(ctx, publishing, s.publish(ctx, client, settings))
			if ctx.Err() == nil {
				tried()
			}
			return err
		})
		if !s.toPublish.Wait(ctx, period) {
			return nil
		}
	}
}

func (s *Sidecar) publish(ctx context.Context, client kubernetes.Interface, settings cluster.Settings) error {
	if s.Pod == nil {
		return nil
	}
	s.Pod.publishing.Lock()
	defer s.Pod.publishing.Unlock()
	return errors.Join(s.publishKubeconfigs(ctx), s.publishJoin(ctx, client, settings))
}

func (s *Sidecar) publishKubeconfigs(ctx context.Context) error {
	var leaf pki.Leaf
	err := s.Pod.Tenant.Publish(ctx, hosting.Kubeconfigs, func(map[string][]byte) (map[string][]byte, error) {
		outside, err := os.ReadFile(s.AdminKubeconfig)
		if err != nil {
			return nil, err
		}
		if leaf, err = kubeconfig.Leaf(outside); err != nil {
			return nil, err
		}
		inCluster, err := kubeconfig.WithServer(outside, s.Pod.addresses().InCluster.URL())
		return map[string][]byte{"kubeconfig": outside, "in-cluster": inCluster}, err
	})
	if err == nil {
		now := describe("published-kubeconfig", status.KindKubeconfig, leaf)
		if before := s.published.Swap(&now); before == nil || !before.Expires.Equal(now.Expires) {
			s.Changed.Pull() // for the inventory
		}
	}
	return err
}

// publishJoin replaces the token halfway through its life, so whatever is read from the Secret works for a good while.
func (s *Sidecar) publishJoin(ctx context.Context, client kubernetes.Interface, settings cluster.Settings) error {
	if s.Pod.JoinTTL == 0 || settings.Endpoint.IsZero() {
		return nil
	}
	return s.Pod.Tenant.Publish(ctx, hosting.Join, func(published map[string][]byte) (map[string][]byte, error) {
		var remaining time.Duration
		current, err := token.Parse(string(published["token"]))
		if err == nil {
			if remaining, err = token.Remaining(ctx, client, current); err != nil {
				return nil, err
			}
		}
		var info token.ClusterInfo
		if remaining > s.Pod.JoinTTL/2 {
			info, err = token.FetchClusterInfo(ctx, client)
		} else {
			current, info, err = token.Create(ctx, client, s.Pod.JoinTTL, "published by the sidecar")
		}
		invitation := invite.Invitation{Token: current, Cluster: settings, CAs: info.CAs}
		return map[string][]byte{"token": []byte(current.Reveal()), "command": []byte(invitation.Join()), "kubeadm": []byte(invitation.Kubeadm())}, err
	})
}
