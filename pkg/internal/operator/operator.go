// Package operator carries out NacelleControlPlanes, with Cluster API or without it.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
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
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// operator is what all control planes share.
type operator struct {
	*Config
	// live, typed and cache are the operator's own cluster, whose API is at server.
	live   client.Client
	typed  kubernetes.Interface
	cache  cache.Cache
	server string

	clusters *clusters
	tenants  *tenant.Factory

	mu       sync.Mutex
	memories map[access.Owner]*memory
	turns    map[string]chan struct{}
}

// Run works until ctx ends.
func Run(ctx context.Context, c *Config) error {
	if err := logging.Setup(c.verbosity); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" { // it mostly waits, so memory is dearer than the collector's time
		debug.SetGCPercent(40)
	}
	log.SetLogger(klog.Background())
	own, err := c.ownCluster()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(builtin.AddToScheme(scheme), api.AddToScheme(scheme), clusterv1.AddToScheme(scheme),
		clusterctlv1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := manager.New(own, manager.Options{
		Scheme: scheme, Cache: c.cacheOptions(),
		LeaderElection: c.leaderElect, LeaderElectionID: "nacelle-operator", LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress: c.healthListen, Metrics: metrics.Options{BindAddress: cmp.Or(c.metricsListen, "0")},
	})
	if err != nil {
		return fmt.Errorf("reaching the cluster at %s: %w", own.Host, err)
	}
	if _, err := mgr.GetRESTMapper().RESTMapping(api.GroupVersion.WithKind(api.ControlPlaneKind).GroupKind()); meta.IsNoMatchError(err) {
		return errors.New("the cluster lacks the operator's CRDs; install the chart nacelle-operator")
	}

	o := &operator{Config: c, cache: mgr.GetCache(), server: own.Host, memories: map[access.Owner]*memory{}, turns: map[string]chan struct{}{}}
	var liveErr, typedErr, chartErr error
	o.live, liveErr = client.New(own, client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	o.typed, typedErr = kubernetes.NewForConfigAndClient(own, mgr.GetHTTPClient())
	o.tenants, chartErr = tenant.NewFactory(c.images())
	if err := errors.Join(liveErr, typedErr, chartErr, o.watch(mgr), o.watchMoves(mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	logging.Log().Info("Starting the operator", "version", version.Nacelle(), "cluster", own.Host)
	context.AfterFunc(ctx, logging.Hold)
	logging.Resume()
	return mgr.Start(ctx)
}

func (c *Config) inPod() bool { return c.kubeconfig == "" }

func (c *Config) ownCluster() (own *rest.Config, err error) {
	if c.inPod() {
		own, err = rest.InClusterConfig()
	} else {
		own, err = clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	}
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("this is not a pod; name the cluster with --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	own.UserAgent, own.QPS, own.WarningHandler = "nacelle-operator", -1, rest.NoWarnings{}
	return own, nil
}
