//go:build kubernetes1.38

package controllers

import (
	"context"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/scale"
	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/klog/v2"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	volumeconfig "k8s.io/kubernetes/pkg/controller/volume/persistentvolume/config"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
)

type clientBuilder = clientbuilder.TypedClientBuilder

func loggingArgument(ctx context.Context) context.Context { return ctx }

func addMetricsPlugins(
	ctx context.Context, to *persistentvolume.ControllerParameters, config volumeconfig.VolumeConfiguration,
) (err error) {
	to.MetricsVolumePlugins, err = manager.ProbePersistentVolumePlugins(klog.FromContext(ctx), config)
	return err
}

func newerSchedulerOptions(cfg *schedulerconfig.KubeSchedulerConfiguration) []scheduler.Option {
	return []scheduler.Option{scheduler.WithPercentageOfPlacementsToScore(cfg.PercentageOfPlacementsToScore)}
}

func (c controllerClients) MetadataClient(name string) (metadata.Interface, error) {
	return metadata.NewForConfig(c.ConfigOrDie(name))
}

func (c controllerClients) DynamicClient(name string) (dynamic.Interface, error) {
	return dynamic.NewForConfig(c.ConfigOrDie(name))
}

func (c controllerClients) ScaleClient(
	name string, mapper scale.PreferredResourceMapper, paths dynamic.APIPathResolverFunc, kinds scale.ScaleKindResolver,
) (scale.ScalesGetter, error) {
	return scale.NewForConfig(c.ConfigOrDie(name), mapper, paths, kinds)
}

func (c controllerClients) WithRateLimits(qps float32, burst int) clientBuilder {
	limited := rest.CopyConfig(c.base)
	limited.QPS, limited.Burst, limited.RateLimiter = qps, burst, nil
	return controllerClients{limited}
}

func (c controllerClients) WithDropManagedFields() clientBuilder {
	dropping := rest.CopyConfig(c.base)
	dropping.DropManagedFields = true
	return controllerClients{dropping}
}
