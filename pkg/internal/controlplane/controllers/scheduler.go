package controllers

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sharedinformer"
)

// SchedulerName is the scheduler's name in Health, in metrics and in the log.
const SchedulerName = "kube-scheduler"

func (c *Controllers) newSchedulerSupervisor(loopback *rest.Config, pool *sharedinformer.Pool) *supervisor {
	return &supervisor{name: SchedulerName, newView: pool.NewSchedulerView,
		build: func(ctx context.Context, view *sharedinformer.View, _ context.CancelCauseFunc) (runFunc, error) {
			return c.buildScheduler(ctx, loopback, view)
		},
	}
}

// buildScheduler creates the scheduler for one run. typed provides its informers for built-in resources.
func (c *Controllers) buildScheduler(ctx context.Context, loopback *rest.Config, typed *sharedinformer.View) (runFunc, error) {
	cfg := c.schedulerOptions.ComponentConfig.DeepCopy()
	clientConfig := actAs(loopback, user.KubeScheduler, cfg.ClientConnection)
	clientConfig.UserAgent = SchedulerName + "/" + version.Kubernetes
	client, err := kubernetes.NewForConfig(clientConfig)
	if err != nil {
		return nil, err
	}
	// Events get a client with its own rate limit, so that they never delay a binding.
	eventClient, err := kubernetes.NewForConfig(clientConfig)
	if err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfig(clientConfig)
	if err != nil {
		return nil, err
	}

	broadcaster := events.NewEventBroadcasterAdapterWithContext(ctx, eventClient)
	context.AfterFunc(ctx, broadcaster.Shutdown)
	untyped := dynamicinformer.NewDynamicSharedInformerFactory(dynamicClient, 0)
	options := append(newerSchedulerOptions(cfg),
		scheduler.WithKubeConfig(clientConfig),
		scheduler.WithComponentConfigVersion(cfg.APIVersion),
		scheduler.WithProfiles(cfg.Profiles...),
		scheduler.WithExtenders(cfg.Extenders...),
		scheduler.WithParallelism(cfg.Parallelism),
		scheduler.WithPercentageOfNodesToScore(cfg.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(cfg.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(cfg.PodMaxBackoffSeconds),
		scheduler.WithPodMaxInUnschedulablePodsDuration(c.schedulerOptions.Deprecated.PodMaxInUnschedulablePodsDuration),
	)
	newRecorder := func(name string) events.EventRecorderLogger { return broadcaster.NewRecorder(name) }
	sched, err := scheduler.New(ctx, client, typed, untyped, newRecorder, options...)
	if err != nil {
		return nil, err
	}

	return func(ctx context.Context, markRunning func()) {
		broadcaster.StartRecordingToSink(ctx.Done())
		untyped.Start(ctx.Done())
		defer untyped.Shutdown()
		// The scheduler reads some caches without adding a handler, so WaitForHandlersSync doesn't cover them.
		// It would take such a cache that hasn't synced to mean, for example, that there are no PodDisruptionBudgets.
		typed.WaitForUsed(ctx)
		untyped.WaitForCacheSync(ctx.Done())
		// The wait fails only when ctx has ended. Run then schedules nothing, and stops the scheduler's goroutines.
		_ = sched.WaitForHandlersSync(ctx)
		markRunning()
		sched.Run(ctx)
	}, nil
}
