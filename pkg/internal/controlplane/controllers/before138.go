//go:build !kubernetes1.38

package controllers

import (
	"context"

	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	volumeconfig "k8s.io/kubernetes/pkg/controller/volume/persistentvolume/config"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
)

// clientBuilder is the type of ControllerContext.ClientBuilder.
type clientBuilder = clientbuilder.ControllerClientBuilder

// loggingArgument returns the first argument of upstream's NewTokensController.
func loggingArgument(ctx context.Context) klog.Logger { return klog.FromContext(ctx) }

// addMetricsPlugins gives the volume binder the plugins by whose names it counts volumes, if it takes them separately.
func addMetricsPlugins(context.Context, *persistentvolume.ControllerParameters, volumeconfig.VolumeConfiguration) error {
	return nil
}

// newerSchedulerOptions returns the options that not every minor version has.
func newerSchedulerOptions(*schedulerconfig.KubeSchedulerConfiguration) []scheduler.Option {
	return nil
}
