package controllers

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	manageroptions "k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
	scheduleroptions "k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	managerapi "k8s.io/kubernetes/pkg/controller/apis/config"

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
func (c *Controllers) Run(ctx context.Context, loopback *rest.Config) error {
	for ctx.Err() == nil {
		// Several controllers read these only when they are made.
		termCtx, endTerm := c.config.Run.UntilChanged(ctx, rundir.APICAs, rundir.SigningCA, rundir.ServiceAccountKey)
		_ = lifecycle.Retry(termCtx, "Running the scheduler and controllers", 10*time.Second, func(ctx context.Context) error {
			return c.term(ctx, loopback)
		})
		endTerm()
		if ctx.Err() == nil {
			logging.Log().Info("Restarting the scheduler and controllers, as a CA or a key changed")
		}
	}
	return nil
}

// term returns when everything that it started has stopped.
func (c *Controllers) term(ctx context.Context, loopback *rest.Config) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for gate, run := range map[*lifecycle.Gate]func(context.Context, *rest.Config) error{
		c.ManagerGate:   c.runManager,
		c.SchedulerGate: c.runScheduler,
	} {
		group.Go(func() error {
			err := run(groupCtx, loopback)
			if err == nil {
				err = errors.New("stopped")
			}
			// Readiness holds across a restart that was asked for, or every CA
			// change would take the API out of its load balancer.
			if ctx.Err() == nil {
				gate.Close(err)
			}
			return err
		})
	}
	return group.Wait()
}
