//go:build lab && long

package robustness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	largeObject = mebibyte - 1024
	protobuf    = "application/vnd.kubernetes.protobuf"
	// Secrets are read from etcd for every list, and ConfigMaps from the cache.
	uncachedSecrets = "--apiserver-arg=watch-cache-sizes=secrets#0"
)

type heavyList struct {
	name, path, accept string
	// objects is how many an answer must hold. 0 is for a list that may never fit.
	objects int64
}

func TestOverload(t *testing.T) {
	c := startCluster(t, 1, uncachedSecrets)
	c.listHeavily(
		heavyList{"cached JSON", "configmaps", "application/json", 50},
		heavyList{"uncached, in pages", "secrets?limit=500&labelSelector=blob", protobuf, 50},
	)
	c.floodWithObjects(c.replicas[0])
}

// crowd runs request on many goroutines, each until it returns done. Only success and 429 are acceptable answers.
func (c *cluster) crowd(what string, size int, request func(context.Context) (done bool, err error)) (served int64) {
	c.t.Helper()
	var group sync.WaitGroup
	var accepted, refused, running atomic.Int64
	ctx, fail := context.WithCancelCause(c.t.Context())
	defer fail(nil)
	running.Store(int64(size))
	for range size {
		group.Go(func() {
			defer running.Add(-1)
			for done := false; !done && ctx.Err() == nil; {
				var err error
				switch done, err = request(ctx); {
				case err == nil:
					accepted.Add(1)
				case apierrors.IsTooManyRequests(err):
					refused.Add(1)
					time.Sleep(time.Second) // as its Retry-After says
				default:
					fail(err)
				}
			}
		})
	}
	began, peak := time.Now(), int64(0)
	for running.Load() > 0 && time.Since(began) < 3*patience {
		c.hold(20 * time.Millisecond)
		for _, r := range c.replicas {
			peak = max(peak, r.AnonymousMemory())
		}
	}
	if err := context.Cause(ctx); err != nil || running.Load() > 0 {
		c.hold(time.Second) // an exit is the better explanation
		c.t.Fatalf("%s: %d served and %d refused in %s, then: %v", what, accepted.Load(), refused.Load(), time.Since(began), err)
	}
	c.t.Logf("%s: %d served, %d got 429, in %s; at most %d MiB", what, accepted.Load(), refused.Load(), time.Since(began).Round(time.Second), peak/mebibyte)
	return accepted.Load()
}

// listHeavily asks for 50 MiB twenty times at once, in each of the ways.
func (c *cluster) listHeavily(lists ...heavyList) {
	c.t.Helper()
	const count = 50
	r := c.replicas[0]
	c.storeBlobs("listed", count, largeObject)
	for i := range count {
		content := blob(fmt.Sprint("listed-", i), largeObject)
		c.await("a Secret to be stored", func() error {
			_, err := r.client.CoreV1().Secrets(blobNamespace).Create(c.t.Context(), &corev1.Secret{ObjectMeta: content.ObjectMeta, Data: content.BinaryData}, create)
			return unlessExists(err)
		})
	}
	client, err := rest.HTTPClientFor(r.config)
	want.NoError(c.t, err)
	for _, list := range lists {
		served := c.crowd("20 lists, "+list.name, 20, func(ctx context.Context) (bool, error) {
			return true, download(ctx, client, r.config.Host+"/api/v1/namespaces/default/"+list.path, list.accept, list.objects*largeObject)
		})
		if served == 0 && list.objects > 0 {
			c.t.Errorf("no list was served: %s", list.name)
		}
	}
}

func download(ctx context.Context, client *http.Client, url, accept string, least int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("Accept-Encoding", "identity")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") != "" {
		return apierrors.NewTooManyRequests("", 1)
	}
	return errors.Join(err, unless(response.StatusCode == http.StatusOK && size >= least, "%s with %d bytes", response.Status, size))
}

func (r *replica) send(ctx context.Context, verb string, object *corev1.ConfigMap) error {
	request := r.client.CoreV1().RESTClient().Verb(verb).Namespace(blobNamespace).Resource("configmaps").UseProtobufAsDefault().MaxRetries(0)
	if verb == http.MethodPut {
		request.Name(object.Name)
	}
	return request.Body(object).Do(ctx).Error()
}

// floodWithUpdates writes more than fits into memory, to a few objects. Their old versions must be let go of.
func (c *cluster) floodWithUpdates(through *replica, total int64) {
	c.t.Helper()
	const objects = 32
	c.storeBlobs("updated", objects, largeObject)
	var sent, written atomic.Int64
	c.crowd("a flood of updates", objects, func(ctx context.Context) (bool, error) {
		err := through.send(ctx, http.MethodPut, blob(fmt.Sprint("updated-", sent.Add(1)%objects), largeObject))
		if err == nil {
			written.Add(largeObject)
		}
		return written.Load() >= total, err
	})
}

// floodWithObjects fills the memory. The server must start again like that, lose nothing, and recover when objects are deleted.
func (c *cluster) floodWithObjects(through *replica) {
	c.t.Helper()
	var sent, shortages atomic.Int64
	var stored sync.Map
	const writers = 100
	c.crowd("a flood of new objects", writers, func(ctx context.Context) (bool, error) {
		object := blob(fmt.Sprint("flood-", sent.Add(1)), largeObject)
		err := through.send(ctx, http.MethodPost, object)
		if err == nil {
			stored.Store(object.Name, true)
			shortages.Store(0)
		} else if strings.Contains(err.Error(), "memory is short") {
			shortages.Add(1)
		}
		return shortages.Load() > 5*writers, err
	})

	for _, r := range c.replicas {
		r.kill()
		r.startServer()
	}
	c.await("the controllers to run", func() error {
		status, err := through.status()
		for _, component := range status.Components {
			err = errors.Join(err, unless(component.Reason == "" || strings.Contains(component.Reason, "memory is short"), "%+v", component))
		}
		return err
	})
	for name := range stored.Range {
		if err := through.client.CoreV1().ConfigMaps(blobNamespace).Delete(c.t.Context(), name.(string), metav1.DeleteOptions{}); err != nil {
			c.t.Fatalf("deleting the acknowledged %s: %v", name, err)
		}
	}
	c.storeBlobs("afterwards", 20, largeObject)
	c.awaitHealthy()
}
