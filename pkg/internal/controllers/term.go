package controllers

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	manageroptions "k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
	scheduleroptions "k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	managerapi "k8s.io/kubernetes/pkg/controller/apis/config"

	"github.com/nacelle-k8s/nacelle/pkg/internal/informing"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Controllers is the scheduler and the controller-manager of one server.
type Controllers struct {
	// Each gate is open while that component works.
	ManagerGate, SchedulerGate *lifecycle.Gate

	config           Config
	managerOptions   *manageroptions.KubeControllerManagerOptions
	manager          managerapi.KubeControllerManagerConfiguration
	schedulerOptions *scheduleroptions.Options
}

// Run holds terms, one after another, until ctx ends. A term that fails is
// begun again: its cause may lie in the cluster's objects, which only a
// running API lets anyone mend.
//
// caches, unless it is nil, has running informers that terms use in place of their own.
func (c *Controllers) Run(ctx context.Context, loopback *rest.Config, caches informers.SharedInformerFactory) error {
	for ctx.Err() == nil {
		// Several controllers read these only when they are made.
		termCtx, endTerm := c.config.Run.UntilChanged(ctx, rundir.APICAs, rundir.SigningCA, rundir.ServiceAccountKey)
		_ = lifecycle.Retry(termCtx, "Running the scheduler and controllers", 10*time.Second, func(ctx context.Context) error {
			return c.term(ctx, loopback, caches)
		})
		endTerm()
		if ctx.Err() == nil {
			logging.Log().Info("Restarting the scheduler and controllers, as a CA or a key changed")
		}
	}
	return nil
}

// cachesWithin bounds the wait for informers before a term's work begins. One that can't be filled must not hold up all controllers.
const cachesWithin = time.Second

// term returns when everything that it started has stopped.
func (c *Controllers) term(ctx context.Context, loopback *rest.Config, caches informers.SharedInformerFactory) error {
	err := c.work(ctx, loopback, caches)
	if err == nil {
		err = errors.New("stopped")
	}
	// Readiness holds across a restart that was asked for, or every CA
	// change would take the API out of its load balancer.
	if ctx.Err() == nil {
		c.ManagerGate.Close(err)
		c.SchedulerGate.Close(err)
	}
	return err
}

func (c *Controllers) work(ctx context.Context, loopback *rest.Config, caches informers.SharedInformerFactory) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	shared, root, err := c.newControllerContext(ctx, loopback, caches)
	if err != nil {
		return err
	}
	// No informer starts before both have added their handlers. One after the other, as they read the informers' indexes without a lock.
	runScheduler, err := c.buildScheduler(ctx, loopback, informing.ForScheduler(shared.InformerFactory))
	if err != nil {
		return err
	}
	runManager, err := c.buildManager(ctx, shared, root)
	if err != nil {
		return err
	}

	shared.InformerFactory.StartWithContext(ctx)
	defer shared.InformerFactory.Shutdown()
	// Controllers look at their caches only every 100 ms.
	filling, stopWaiting := context.WithTimeout(ctx, cachesWithin)
	shared.InformerFactory.WaitForCacheSyncWithContext(filling)
	stopWaiting()
	var running errgroup.Group
	for _, run := range []func() error{runManager, runScheduler} {
		running.Go(func() error {
			defer cancel()
			return run()
		})
	}
	return running.Wait()
}
