package controllers

import (
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
	controllerhealthz "k8s.io/controller-manager/pkg/healthz"
	"k8s.io/controller-manager/pkg/informerfactory"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"

	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

const managerName = "kube-controller-manager"

func (c *Controllers) runManager(ctx context.Context, loopback *rest.Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	root := actAs(loopback, user.KubeControllerManager, c.manager.Generic.ClientConnection)
	// The part before the slash names the owner in managedFields.
	root.UserAgent = managerName + "/" + version.Kubernetes
	client, err := kubernetes.NewForConfig(root)
	if err != nil {
		return err
	}
	shared, err := c.newControllerContext(ctx, root, client)
	if err != nil {
		return err
	}

	all, err := c.buildControllers(ctx, shared, client)
	if err != nil {
		return err
	}

	shared.InformerFactory.Start(ctx.Done())
	shared.ObjectOrMetadataInformerFactory.Start(ctx.Done())
	close(shared.InformersStarted)
	go c.openWhenWorking(ctx, shared.InformerFactory)
	manager.RunControllers(ctx, shared, all, manager.ControllerStartJitter, 0)
	cancel()
	shared.InformerFactory.Shutdown()
	return nil
}

// ownController stands in for one of upstream's.
type ownController struct {
	name string
	run  func(context.Context)
}

func (o ownController) Name() string            { return o.name }
func (o ownController) Run(ctx context.Context) { o.run(ctx) }

func (c *Controllers) buildControllers(ctx context.Context, shared manager.ControllerContext, root kubernetes.Interface) (all []manager.Controller, err error) {
	descriptors := manager.NewControllerDescriptors()
	bindsVolumes := shared.IsControllerEnabled(descriptors[names.PersistentVolumeBinderController])
	delete(descriptors, names.PersistentVolumeBinderController)
	// Upstream's descriptor of this one works only inside its own Run.
	delete(descriptors, names.ServiceAccountTokenController)
	if err := surviveExit(func() (err error) {
		all, err = manager.BuildControllers(ctx, shared, descriptors, nil, controllerhealthz.NewMutableHealthzHandler())
		return err
	}); err != nil {
		return nil, err
	}
	if bindsVolumes {
		binder, err := newVolumeBinder(ctx, shared)
		if err != nil {
			return nil, err
		}
		all = append(all, binder)
	}
	tokens, err := c.newLegacyTokenController(ctx, shared, root)
	return append(all, tokens), err
}

// newControllerContext fills upstream's struct by hand. Its own constructor
// claims a process-wide name that a failed term would never give back.
func (c *Controllers) newControllerContext(ctx context.Context, root *rest.Config, client kubernetes.Interface) (manager.ControllerContext, error) {
	metadataClient, err := metadata.NewForConfig(root)
	if err != nil {
		return manager.ControllerContext{}, err
	}
	shortest := c.manager.Generic.MinResyncPeriod.Duration
	resync := func() time.Duration { return shortest + rand.N(shortest+1) }
	typed := informers.NewSharedInformerFactoryWithOptions(client, resync(), informers.WithTransform(dropManagedFields))
	untyped := metadatainformer.NewSharedInformerFactoryWithOptions(metadataClient, resync(), metadatainformer.WithTransform(dropManagedFields))
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery()))
	go wait.Until(mapper.Reset, 30*time.Second, ctx.Done())

	controllermetrics.Register()
	shared := manager.ControllerContext{
		ClientBuilder:                   perController{root},
		InformerFactory:                 typed,
		ObjectOrMetadataInformerFactory: informerfactory.NewInformerFactory(typed, untyped),
		ComponentConfig:                 c.manager,
		RESTMapper:                      mapper,
		InformersStarted:                make(chan struct{}),
		ResyncPeriod:                    resync,
		ControllerManagerMetrics:        controllermetrics.NewControllerManagerMetrics(managerName),
	}
	collector := c.manager.GarbageCollectorController
	if collector.EnableGarbageCollector && shared.IsControllerEnabled(manager.NewControllerDescriptors()[names.GarbageCollectorController]) {
		ignored := map[schema.GroupResource]struct{}{}
		for _, resource := range collector.GCIgnoredResources {
			ignored[schema.GroupResource{Group: resource.Group, Resource: resource.Resource}] = struct{}{}
		}
		shared.GraphBuilder = garbagecollector.NewDependencyGraphBuilder(ctx, metadataClient, mapper, ignored,
			shared.ObjectOrMetadataInformerFactory, shared.InformersStarted)
	}
	return shared, nil
}

func dropManagedFields(object any) (any, error) {
	if accessor, err := meta.Accessor(object); err == nil && accessor.GetManagedFields() != nil {
		accessor.SetManagedFields(nil)
	}
	return object, nil
}

// openWhenWorking waits for the caches, and for the default ServiceAccount: a
// controller makes it, and no pod is admitted before.
func (c *Controllers) openWhenWorking(ctx context.Context, factory informers.SharedInformerFactory) {
	factory.WaitForCacheSync(ctx.Done())
	accounts := factory.Core().V1().ServiceAccounts().Lister().ServiceAccounts(metav1.NamespaceDefault)
	if wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		_, err := accounts.Get("default")
		return err == nil, nil
	}) == nil && ctx.Err() == nil {
		c.ManagerGate.Open()
	}
}
