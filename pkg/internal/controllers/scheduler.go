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

	"github.com/nacelle-k8s/nacelle/pkg/internal/informing"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

func (c *Controllers) buildScheduler(ctx context.Context, loopback *rest.Config, typed *informing.SchedulerView) (run func() error, err error) {
	cfg := c.schedulerOptions.ComponentConfig.DeepCopy()
	credential := actAs(loopback, user.KubeScheduler, cfg.ClientConnection)
	credential.UserAgent = "kube-scheduler/" + version.Kubernetes
	client, err := kubernetes.NewForConfig(credential)
	if err != nil {
		return nil, err
	}
	// Events get a rate limit of their own, so that they never delay a binding.
	eventClient, err := kubernetes.NewForConfig(credential)
	if err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfig(credential)
	if err != nil {
		return nil, err
	}

	broadcaster := events.NewEventBroadcasterAdapterWithContext(ctx, eventClient)
	context.AfterFunc(ctx, broadcaster.Shutdown)
	untyped := dynamicinformer.NewDynamicSharedInformerFactory(dynamicClient, 0)
	sched, err := scheduler.New(ctx, client, typed, untyped,
		func(name string) events.EventRecorderLogger { return broadcaster.NewRecorder(name) },
		scheduler.WithKubeConfig(credential),
		scheduler.WithComponentConfigVersion(cfg.APIVersion),
		scheduler.WithProfiles(cfg.Profiles...),
		scheduler.WithExtenders(cfg.Extenders...),
		scheduler.WithParallelism(cfg.Parallelism),
		scheduler.WithPercentageOfNodesToScore(cfg.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(cfg.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(cfg.PodMaxBackoffSeconds),
		scheduler.WithPodMaxInUnschedulablePodsDuration(c.schedulerOptions.Deprecated.PodMaxInUnschedulablePodsDuration),
	)
	if err != nil {
		return nil, err
	}

	return func() error {
		broadcaster.StartRecordingToSink(ctx.Done())
		untyped.Start(ctx.Done())
		defer untyped.Shutdown()
		typed.AwaitOwn(ctx)
		untyped.WaitForCacheSync(ctx.Done())
		if err := sched.WaitForHandlersSync(ctx); err != nil {
			return err
		}
		c.SchedulerGate.Open()
		sched.Run(ctx)
		return nil
	}, nil
}
