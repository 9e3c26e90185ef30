//go:build bench

package benchmarks

import (
	"context"
	"fmt"
	"io"
	"path"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/nacelle-k8s/nacelle/test/fulltenant"
)

// No object of the full tenant has fewer bytes, so a shorter response lacks some.
const smallestObject = 1400

// measuredKind is one kind in the full tenant, with the encoding and the watch that client-go uses for it.
type measuredKind struct {
	rows     requestRows
	resource schema.GroupVersionResource
	objects  int
	accept   string
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// lists is how often each client lists all of the objects.
	lists int
}

// TestFullTenantRequests measures reads and watches of the full tenant's Secrets, custom resources and pods.
func TestFullTenantRequests(t *testing.T) {
	b := newBench(t)
	for range runs(t, 3) {
		for _, s := range compared {
			p := b.startEmpty(s, chartMemoryLimit)
			p.fillTenant(1)
			time.Sleep(discoveryTime)
			core, custom := p.Client.CoreV1(), fulltenant.Resources()
			routes := dynamic.NewForConfigOrDie(p.Config).Resource(custom[0]).Namespace(fulltenant.Namespace)
			for _, kind := range []measuredKind{
				{
					secretRequests, corev1.SchemeGroupVersion.WithResource("secrets"), fulltenant.Secrets,
					runtime.ContentTypeProtobuf, core.Secrets(fulltenant.Namespace).Watch, 7,
				},
				{
					customRequests, custom[0], fulltenant.CustomResources / len(custom),
					runtime.ContentTypeJSON, routes.Watch, 25,
				},
				{
					podRequests, corev1.SchemeGroupVersion.WithResource("pods"), fulltenant.Pods,
					runtime.ContentTypeProtobuf, core.Pods(fulltenant.Namespace).Watch, 25,
				},
			} {
				p.measureRequests(kind)
			}
			p.remove()
		}
	}
}

func collectionPath(resource schema.GroupVersionResource) string {
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	return path.Join(root, resource.Group, resource.Version, "namespaces", fulltenant.Namespace, resource.Resource)
}

func withAppLabel(collection string, app int) string {
	return collection + "?labelSelector=" + fulltenant.AppLabel + "%3D" + fulltenant.App(app)
}

func (p *plane) measureRequests(kind measuredKind) {
	client := metadata.NewForConfigOrDie(p.Config).Resource(kind.resource).Namespace(fulltenant.Namespace)
	collection := collectionPath(kind.resource)
	list, err := client.List(p.Context(), metav1.ListOptions{})
	p.Must(err)
	p.Must(errorUnless(len(list.Items) == kind.objects, "found %d %s, want %d", len(list.Items), kind.resource.Resource, kind.objects))

	least := int64(smallestObject)
	if kind.resource.Resource == "secrets" {
		least = int64(fulltenant.Secret(0).Size())
	}
	_, p99 := p.drive(100, func(client, turn int) error {
		return p.download(path.Join(collection, list.Items[(turn*apiClients+client)%kind.objects].Name), kind.accept, least)
	})
	record(p.T, kind.rows.get, p.subject, p99)

	_, p99 = p.drive(kind.lists, func(int, int) error { return p.download(collection, kind.accept, least*int64(kind.objects)) })
	record(p.T, kind.rows.list, p.subject, p99)

	_, p99 = p.drive(50, func(client, turn int) error {
		return p.download(withAppLabel(collection, client+turn), kind.accept, least*int64(kind.objects/fulltenant.Apps))
	})
	record(p.T, kind.rows.listByLabel, p.subject, p99)

	record(p.T, kind.rows.watch, p.subject, p.watchDelivery(kind, client, list.Items))
}

// download reads a response without decoding it, because the clients share the server's cores. After a 429 it asks
// again when the server says, so a refusal counts as latency.
func (p *plane) download(uri, accept string, least int64) error {
	for deadline := time.Now().Add(waitTimeout); ; {
		body, err := p.Client.RESTClient().Get().RequestURI(uri).SetHeader("Accept", accept).Timeout(0).Stream(p.Context())
		if _, retry := apierrors.SuggestsClientDelay(err); retry && apierrors.IsTooManyRequests(err) && time.Now().Before(deadline) {
			continue // client-go has waited between its own tries
		} else if err != nil {
			return err
		}
		size, err := io.Copy(io.Discard, body)
		_ = body.Close()
		return errorUnless(err == nil && size >= least, "%s: got %d bytes, want at least %d: %v", uri, size, least, err)
	}
}

// watchDelivery patches one object after another while each client watches the kind. It returns the p99 of the time
// from sending a patch until a client has its event.
func (p *plane) watchDelivery(kind measuredKind, client metadata.ResourceInterface, objects []metav1.PartialObjectMetadata) float64 {
	const patches, annotation = 200, "turn"
	ctx, cancel := context.WithTimeout(p.Context(), waitTimeout)
	defer cancel()
	latest, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	p.Must(err)
	var watches [apiClients]watch.Interface
	for i := range watches {
		watches[i], err = kind.watch(ctx, metav1.ListOptions{ResourceVersion: latest.ResourceVersion})
		p.Must(err)
	}
	latencies := make([]time.Duration, patches*apiClients)
	for turn := range patches {
		var clients errgroup.Group
		sent := time.Now()
		for i, stream := range watches {
			clients.Go(func() error {
				for event := range stream.ResultChan() {
					if object, err := meta.Accessor(event.Object); err == nil && object.GetAnnotations()[annotation] == fmt.Sprint(turn) {
						latencies[turn*apiClients+i] = time.Since(sent)
						return nil
					}
				}
				return fmt.Errorf("a watch of %s ended before patch %d", kind.resource.Resource, turn)
			})
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%d"}}}`, annotation, turn)
		_, err := client.Patch(ctx, objects[turn%len(objects)].Name, types.MergePatchType, patch, metav1.PatchOptions{})
		p.Must(err)
		p.Must(clients.Wait())
	}
	return p99Of(latencies)
}
