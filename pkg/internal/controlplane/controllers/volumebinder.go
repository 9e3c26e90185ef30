package controllers

import (
	"context"

	"k8s.io/klog/v2"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	"k8s.io/kubernetes/pkg/volume"
)

// recycleOnly exposes only a volume plugin's ability to recycle. That is safe, because recycling runs in a pod on a node.
type recycleOnly struct{ volume.RecyclableVolumePlugin }

// newVolumeBinder builds upstream's PersistentVolume binder, except that it never deletes a hostPath volume.
// Upstream deletes those on the machine that it runs on, so a tenant could delete the server's files.
func newVolumeBinder(ctx context.Context, shared manager.ControllerContext) (manager.Controller, error) {
	config := shared.ComponentConfig.PersistentVolumeBinderController
	all, err := manager.ProbeProvisionableRecyclableVolumePlugins(klog.FromContext(ctx), config.VolumeConfiguration)
	if err != nil {
		return nil, err
	}
	var plugins []volume.VolumePlugin
	for _, plugin := range all {
		if recyclable, ok := plugin.(volume.RecyclableVolumePlugin); ok {
			plugins = append(plugins, recycleOnly{recyclable})
		}
	}
	client, err := shared.NewClient("persistent-volume-binder")
	if err != nil {
		return nil, err
	}
	core := shared.InformerFactory.Core().V1()
	parameters := persistentvolume.ControllerParameters{
		KubeClient:                client,
		VolumePlugins:             plugins,
		SyncPeriod:                config.PVClaimBinderSyncPeriod.Duration,
		EnableDynamicProvisioning: config.VolumeConfiguration.EnableDynamicProvisioning,
		ClassInformer:             shared.InformerFactory.Storage().V1().StorageClasses(),
		VolumeInformer:            core.PersistentVolumes(),
		ClaimInformer:             core.PersistentVolumeClaims(),
		PodInformer:               core.Pods(),
		NodeInformer:              core.Nodes(),
	}
	if err := addMetricsPlugins(ctx, &parameters, config.VolumeConfiguration); err != nil {
		return nil, err
	}
	binder, err := persistentvolume.NewController(ctx, parameters)
	return customController{names.PersistentVolumeBinderController, binder.Run}, err
}
