package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// OperatorLease is the name of the Lease that the leading operator holds, in its own namespace.
const OperatorLease = "nacelle-operator"

// listTimeout limits each request for a page of a list.
const listTimeout = 15 * time.Second

// Scope says which control planes make up the fleet.
type Scope struct {
	// Namespace is empty for all namespaces.
	Namespace string
	// Selector is a label selector, or empty.
	Selector string
}

// NoMatch returns the message for a fleet without members.
func (s Scope) NoMatch() string {
	place := "in any namespace"
	if s.Namespace != "" {
		place = "in namespace " + s.Namespace
	}
	if s.Selector != "" {
		return fmt.Sprintf("no control plane %s matches the selector %s", place, s.Selector)
	}
	return "there is no control plane " + place
}

// Source reads a fleet from a management cluster.
type Source struct {
	Scope
	host                             string
	planes, rollouts, events, leases *cache.ListWatch
}

// NewSource returns a Source. It makes no request yet.
func NewSource(config *rest.Config, scope Scope) (*Source, error) {
	scheme := runtime.NewScheme()
	if err := api.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.UserAgent = -1, 0, "nacelle-fleet"
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, coreErr := corev1client.NewForConfigAndClient(config, httpClient)
	coordination, coordinationErr := coordinationv1client.NewForConfigAndClient(config, httpClient)
	config.APIPath, config.GroupVersion = "/apis", &api.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	custom, customErr := rest.RESTClientForConfigAndClient(config, httpClient)
	if err := errors.Join(coreErr, coordinationErr, customErr); err != nil {
		return nil, err
	}

	resource := func(client cache.Getter, namespace, name, labels, fields string) *cache.ListWatch {
		listWatch := cache.NewFilteredListWatchFromClient(client, name, namespace, func(options *metav1.ListOptions) {
			options.LabelSelector, options.FieldSelector = labels, fields
		})
		listWatch.ListWithContextFunc = withTimeout(listWatch.ListWithContextFunc, config.ExecProvider != nil)
		return listWatch
	}
	return &Source{
		Scope: scope, host: config.Host,
		planes:   resource(custom, scope.Namespace, "nacellecontrolplanes", scope.Selector, ""),
		rollouts: resource(custom, scope.Namespace, "nacellerollouts", "", ""),
		events:   resource(core.RESTClient(), scope.Namespace, "events", "", "involvedObject.apiVersion="+api.GroupVersion.String()),
		leases:   resource(coordination.RESTClient(), metav1.NamespaceAll, "leases", "", "metadata.name="+OperatorLease),
	}, nil
}

// withTimeout limits each call of list. A login plugin may use up that time while it waits for the user, so then list gets a second try.
func withTimeout(list cache.ListWithContextFunc, hasPlugin bool) cache.ListWithContextFunc {
	try := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		return list(ctx, options)
	}
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := try(ctx, options)
		if hasPlugin && errors.Is(err, context.DeadlineExceeded) {
			return try(ctx, options)
		}
		return page, err
	}
}

// Read reads everything but the Events once.
func (s *Source) Read(ctx context.Context) (snapshot Snapshot, err error) {
	var others sync.WaitGroup
	others.Go(func() {
		leases, _, _ := list[*coordinationv1.Lease](ctx, s.leases) // few users may read those of all namespaces
		snapshot.OperatorErr = checkOperators(leases, time.Now())
	})
	others.Go(func() { snapshot.Rollouts, _, snapshot.RolloutsErr = list[*api.NacelleRollout](ctx, s.rollouts) })
	snapshot.ControlPlanes, _, err = list[*api.NacelleControlPlane](ctx, s.planes)
	others.Wait()
	return snapshot, s.explain(err)
}

// object is a kind that a Source reads.
type object interface {
	*api.NacelleControlPlane | *api.NacelleRollout | *corev1.Event | *coordinationv1.Lease
	metav1.Object
}

// list returns every object of a resource, and the resourceVersion from which to watch them.
func list[T object](ctx context.Context, resource *cache.ListWatch) (objects []T, version string, err error) {
	all, _, err := pager.New(resource.ListWithContext).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	listMeta, err := meta.ListAccessor(all)
	if err != nil {
		return nil, "", err
	}
	err = meta.EachListItemWithAlloc(all, func(item runtime.Object) error {
		typed, ok := item.(T)
		if !ok {
			return fmt.Errorf("the list has a %T, want a %T", item, typed)
		}
		objects = append(objects, typed)
		return nil
	})
	return objects, listMeta.GetResourceVersion(), err
}

// IsNotInstalled reports whether a resource could not be read because the cluster lacks its CRD.
func IsNotInstalled(err error) bool { return apierrors.IsNotFound(err) }

// isLoginFailure reports whether a kubeconfig's login plugin has failed. client-go's error for that has no type.
func isLoginFailure(err error) bool {
	urlErr, is := errors.AsType[*url.Error](err)
	return is && strings.HasPrefix(urlErr.Err.Error(), "getting credentials:")
}

// explain adds the cause and what to do to an error from reading the control planes.
func (s *Source) explain(err error) error {
	urlErr, isUnreachable := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the cluster at %s doesn't answer", s.host)
	case isLoginFailure(err):
		return fmt.Errorf("can't log in to the cluster at %s: %w", s.host, urlErr.Err)
	case isUnreachable:
		return fmt.Errorf("can't reach the cluster at %s: %w", s.host, urlErr.Err)
	case IsNotInstalled(err):
		return fmt.Errorf("the cluster at %s lacks the operator's CRDs\n"+
			"Name the management cluster with --context or --kubeconfig", s.host)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s rejects the kubeconfig's credential\n"+
			"Log in again or get a current kubeconfig, and then run the command again", s.host)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w\nAsk for that right, or name a namespace in which you have it with -n", err)
	}
	return err
}
