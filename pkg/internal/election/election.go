// Package election decides which replica runs the scheduler and the controllers.
package election

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// LeaseName is the Lease in kube-system that the leader holds.
const LeaseName = "nacelle-controllers"

const (
	leaseDuration = 10 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = time.Second
	// drainTimeout is how long a term may take to stop before the process gives up on it.
	drainTimeout = 30 * time.Second
)

// Candidate is one replica in the election.
type Candidate struct {
	Name     string
	Loopback *rest.Config
	// Alone reports whether there is no other member. Then there is no lease to write.
	Alone func() bool
	// LeadingAlone is set for as long as Lead runs without the lease.
	LeadingAlone *atomic.Bool
	// Lead runs until its context ends.
	Lead func(context.Context) error
	// StandBy is called when another replica leads.
	StandBy func()
}

// Run leads whenever it is this replica's turn, until ctx ends. A lost lease stops Lead and nothing else.
func (c Candidate) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		// Set before looking, so that no member can be promoted in between.
		c.LeadingAlone.Store(true)
		alone := c.Alone()
		c.LeadingAlone.Store(alone)

		phase, cancel := context.WithCancel(ctx)
		go func() {
			defer cancel()
			_ = wait.PollUntilContextCancel(phase, 500*time.Millisecond, false, func(context.Context) (bool, error) { return c.Alone() != alone, nil })
		}()
		run := c.campaign
		if alone {
			run = c.lead
		}
		err := run(phase)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// lead fails if the term won't stop: an exit is better than two leaders.
func (c Candidate) lead(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() { stopped <- c.Lead(ctx) }()
	<-ctx.Done()
	select {
	case err := <-stopped:
		return err
	case <-time.After(drainTimeout):
		return errors.New("the scheduler and controllers did not stop when their term ended")
	}
}

// campaign returns after one term, or when ctx ends.
func (c Candidate) campaign(ctx context.Context) (err error) {
	cfg := rest.CopyConfig(c.Loopback)
	cfg.Timeout = renewDeadline / 2 // one request that hangs must not cost the lease
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return err
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: LeaseName},
			Client:     client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: c.Name},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(holding context.Context) { elected <- holding },
			OnStoppedLeading: func() {},
			OnNewLeader: func(name string) {
				if name != c.Name && name != "" {
					c.StandBy()
				}
			},
		},
	})
	if err != nil {
		return err
	}

	// The lease is renewed until the term has stopped. The elector's own release
	// isn't used: it comes before the term's end, and can blank a successor's lease.
	electorCtx, stopElector := context.WithCancel(context.WithoutCancel(ctx))
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		elector.Run(electorCtx)
	}()
	defer func() {
		stopElector()
		if <-finished; err == nil {
			c.release(context.WithoutCancel(ctx), client)
		}
	}()
	select {
	case <-ctx.Done():
		return nil
	case holding := <-elected:
		term, endTerm := context.WithCancel(ctx)
		defer endTerm()
		context.AfterFunc(holding, endTerm)
		logging.Log().Info("This replica now runs the scheduler and controllers")
		defer logging.Log().Info("This replica no longer runs the scheduler and controllers")
		return c.lead(term)
	}
}

// release spares the next leader the wait for the lease to run out. If it fails, that wait is all that is lost.
func (c Candidate) release(ctx context.Context, client kubernetes.Interface) {
	leases := client.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(ctx, LeaseName, metav1.GetOptions{})
	if err == nil && lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == c.Name {
		lease.Spec.HolderIdentity = new("")
		_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
}
