// Package operator is the controller for NacelleControlPlane objects, which works with or without Cluster API.
// The nacelle-operator command runs it.
//
// Start reading at reconcile.go, which puts the steps in order and writes the status. hosted.go, host.go and external.go
// have what differs between the three types of control plane, and tenantmove.go moves pods to another hosting cluster.
//
// The packages below this one are the operator's parts, and the code of `nacelle adopt`.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleetmetrics"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

// operator reconciles NacelleControlPlanes. It holds what all of them share.
type operator struct {
	*Config
	ownCluster
	// cache holds the informers for the operator's own cluster.
	cache    cache.Cache
	clusters *clusterWatcher
	tenants  *tenant.Factory
	events   events.EventRecorder

	planeCaches *planeCaches
	joinLocks   serverLocks
}

// Run runs the operator until ctx ends.
func Run(ctx context.Context, c *Config) error {
	if err := logging.Setup(c.verbosity); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" { // the operator is mostly idle, so trade CPU time for less memory
		debug.SetGCPercent(40)
	}
	log.SetLogger(klog.Background())
	own, err := c.restConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		builtin.AddToScheme, api.AddToScheme, clusterv1.AddToScheme, clusterctlv1.AddToScheme, apiextensionsv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	mgr, err := manager.New(own, manager.Options{
		Scheme: scheme, Cache: c.cacheOptions(),
		LeaderElection: c.leaderElect, LeaderElectionID: fleet.OperatorLease, LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress: c.healthListen, Metrics: metrics.Options{BindAddress: cmp.Or(c.metricsListen, "0")},
	})
	if err != nil {
		return fmt.Errorf("reaching the cluster at %s: %w", own.Host, err)
	}
	_, err = mgr.GetRESTMapper().RESTMapping(api.GroupVersion.WithKind(api.ControlPlaneKind).GroupKind())
	if meta.IsNoMatchError(err) {
		return errors.New("the cluster lacks the operator's CRDs; install the chart nacelle-operator")
	}

	o := &operator{Config: c, cache: mgr.GetCache(), ownCluster: ownCluster{server: own.Host, inPod: c.kubeconfig == ""}}
	if err := o.setUp(ctx, mgr); err != nil {
		return err
	}
	logging.Log().Info("Starting the operator", "version", version.Nacelle(), "cluster", own.Host)
	context.AfterFunc(ctx, logging.Hold)
	logging.Resume()
	return mgr.Start(ctx)
}

// setUp creates the operator's clients, and adds its controllers and health checks to the manager.
func (o *operator) setUp(ctx context.Context, mgr manager.Manager) (err error) {
	o.live, err = client.New(mgr.GetConfig(), client.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
	})
	if err != nil {
		return err
	}
	o.typed, err = kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	o.events = mgr.GetEventRecorder("nacelle-operator")
	o.planeCaches = &planeCaches{live: o.live, informers: o.cache, byOwner: map[remote.Owner]*planeCache{}}
	if o.ownPod.Name != "" {
		// Read the image from the pod, because clusterctl and kustomize override a container's image but not its environment.
		own, err := installation.Find(ctx, o.live, o.ownPod)
		if err != nil {
			return fmt.Errorf("reading the operator's own image: %w", err)
		}
		if !own.HasImageFlag() {
			o.image = own.Image()
		}
	}
	o.tenants, err = tenant.NewFactory(o.images())
	if err != nil {
		return err
	}
	if err := o.watchControlPlanes(mgr); err != nil {
		return err
	}
	if err := o.watchManagementMoves(mgr); err != nil {
		return err
	}
	if err := o.watchRollouts(mgr); err != nil {
		return err
	}
	if err := mgr.Add(fleetmetrics.Collector{Cache: o.cache, Manages: o.matchesWatchFilter}); err != nil {
		return err
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	return mgr.AddReadyzCheck("ping", healthz.Ping)
}

// restConfig returns the client configuration for the operator's own cluster.
func (c *Config) restConfig() (own *rest.Config, err error) {
	if c.kubeconfig == "" {
		own, err = rest.InClusterConfig()
	} else {
		own, err = kubeconfig.Read(c.kubeconfig)
	}
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("the operator is not running in a pod; name the cluster with --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	own.UserAgent, own.QPS, own.WarningHandler = "nacelle-operator", -1, rest.NoWarnings{}
	return own, nil
}
