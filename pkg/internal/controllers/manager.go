package controllers

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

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

	"github.com/nacelle-k8s/nacelle/pkg/internal/informing"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

const managerName = "kube-controller-manager"

func (c *Controllers) buildManager(ctx context.Context, shared manager.ControllerContext, root kubernetes.Interface) (run func() error, err error) {
	all, err := c.buildControllers(ctx, shared, root)
	return func() error {
		shared.ObjectOrMetadataInformerFactory.Start(ctx.Done())
		close(shared.InformersStarted)
		go c.openWhenWorking(ctx, shared.InformerFactory)
		manager.RunControllers(ctx, shared, all, manager.ControllerStartJitter, 0)
		return nil
	}, err
}

// replacements are built in place of upstream's controllers of the same name.
var replacements = map[string]func(context.Context, manager.ControllerContext) (manager.Controller, error){
	names.PersistentVolumeBinderController:          newVolumeBinder,
	names.ValidatingAdmissionPolicyStatusController: newPolicyChecker,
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
	var own []manager.Controller
	for name, build := range replacements {
		if shared.IsControllerEnabled(descriptors[name]) {
			controller, err := build(ctx, shared)
			if err != nil {
				return nil, err
			}
			own = append(own, controller)
		}
		delete(descriptors, name)
	}
	// Upstream's descriptor of this one works only inside its own Run.
	delete(descriptors, names.ServiceAccountTokenController)
	if err := surviveExit(func() (err error) {
		all, err = manager.BuildControllers(ctx, shared, descriptors, nil, controllerhealthz.NewMutableHealthzHandler())
		return err
	}); err != nil {
		return nil, err
	}
	tokens, err := c.newLegacyTokenController(ctx, shared, root)
	return append(append(all, own...), tokens), err
}

// newControllerContext fills upstream's struct by hand. Its own constructor
// claims a process-wide name that a failed term would never give back.
func (c *Controllers) newControllerContext(ctx context.Context, loopback *rest.Config, caches informers.SharedInformerFactory) (manager.ControllerContext, kubernetes.Interface, error) {
	root := actAs(loopback, user.KubeControllerManager, c.manager.Generic.ClientConnection)
	// The part before the slash names the owner in managedFields.
	root.UserAgent = managerName + "/" + version.Kubernetes
	client, clientErr := kubernetes.NewForConfig(root)
	metadataClient, metadataErr := metadata.NewForConfig(root)
	if err := errors.Join(clientErr, metadataErr); err != nil {
		return manager.ControllerContext{}, nil, err
	}
	shortest := c.manager.Generic.MinResyncPeriod.Duration
	resync := func() time.Duration { return shortest + rand.N(shortest+1) }
	typed := informers.NewSharedInformerFactoryWithOptions(client, resync(), informers.WithTransform(informing.DropManagedFields))
	if caches != nil {
		informing.Borrow(typed, caches)
	}
	untyped := metadatainformer.NewSharedInformerFactoryWithOptions(metadataClient, resync(), metadatainformer.WithTransform(informing.DropManagedFields))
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
	return shared, client, nil
}

// openWhenWorking waits for the caches, and for the default ServiceAccount: a
// controller makes it, and no pod is admitted before.
func (c *Controllers) openWhenWorking(ctx context.Context, factory informers.SharedInformerFactory) {
	factory.WaitForCacheSync(ctx.Done())
	accounts := factory.Core().V1().ServiceAccounts().Lister().ServiceAccounts(metav1.NamespaceDefault)
	if wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		_, err := accounts.Get("default")
		return err == nil, nil
	}) == nil && ctx.Err() == nil {
		c.ManagerGate.Open()
	}
}
