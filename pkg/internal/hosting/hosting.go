// Package hosting is the sidecar's view of the cluster that its pod runs in.
// It touches only the tenant's own StatefulSet, Service and Secrets, each by name.
package hosting

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// The tenant's Secrets are named after it, with these endings.
const (
	identitySuffix   = "-identity"
	kubeconfigSuffix = "-kubeconfig"
	joinSuffix       = "-join"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Tenant is one control plane's objects in the hosting cluster. It keeps what
// it last saw of them, so that it goes on working while that cluster's API is down.
type Tenant struct {
	// Name is that of the StatefulSet and of the API's Service.
	Name, Namespace string
	client          kubernetes.Interface

	statefulSet atomic.Pointer[appsv1.StatefulSet]
	service     atomic.Pointer[corev1.Service]
	identity    secretStore
}

// Connect uses the pod's service account. It returns once it has seen the
// tenant's objects, and calls changed whenever one changes, until ctx ends.
func Connect(ctx context.Context, name string, changed func()) (*Tenant, error) {
	cfg, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("this command runs only in the sidecar container of a tenant's pod: %w", err)
	}
	cfg.UserAgent, cfg.DisableCompression = "nacelle-sidecar", true
	namespace, err := os.ReadFile(namespaceFile)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	t := &Tenant{Name: name, Namespace: strings.TrimSpace(string(namespace)), client: client}
	t.identity.tenant = t

	core := client.CoreV1().RESTClient()
	if !cache.WaitFor(ctx, "",
		follow(ctx, t, client.AppsV1().RESTClient(), "statefulsets", name, &appsv1.StatefulSet{}, keepLast(&t.statefulSet), changed),
		follow(ctx, t, core, "services", name, &corev1.Service{}, keepLast(&t.service), changed),
		follow(ctx, t, core, "secrets", name+identitySuffix, &corev1.Secret{}, t.identity.observe, changed),
	) {
		return nil, ctx.Err()
	}
	if t.statefulSet.Load() == nil {
		return nil, fmt.Errorf("there is no StatefulSet %s in namespace %s; check --tenant", name, t.Namespace)
	}
	return t, nil
}

func keepLast[T any](last *atomic.Pointer[T]) func(*T) {
	return func(object *T) {
		if object != nil {
			last.Store(object)
		}
	}
}

// follow calls store with each version of one object, and with nil when it is deleted.
func follow[T runtime.Object](ctx context.Context, t *Tenant, api cache.Getter, resource, name string, kind T, store func(T), changed func()) cache.DoneChecker {
	seen := func(object any) {
		typed, _ := object.(T)
		store(typed)
		changed()
	}
	_, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(api, resource, t.Namespace, fields.OneTermEqualSelector("metadata.name", name)),
		ObjectType:    kind,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: seen, UpdateFunc: func(_, object any) { seen(object) }, DeleteFunc: func(any) { seen(nil) }},
	})
	go controller.RunWithContext(ctx)
	return controller.HasSyncedChecker()
}

// Replicas returns how many are wanted.
func (t *Tenant) Replicas() int { return int(*t.statefulSet.Load().Spec.Replicas) }

// Annotation returns one of the StatefulSet's.
func (t *Tenant) Annotation(key string) string { return t.statefulSet.Load().Annotations[key] }
