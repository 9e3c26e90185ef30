//go:build lab && long

package robustness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const secretsPath = "/api/v1/namespaces/" + blobNamespace + "/secrets"

func TestMemoryOfWatchesThatStopReading(t *testing.T) {
	c := startCluster(t, 1)
	c.storeSecrets("large", 100, 900*kibibyte)
	for _, protocol := range []string{"http/1.1", "h2"} {
		config := rest.CopyConfig(c.replicas[0].config)
		config.NextProtos = []string{protocol}
		c.stallWatches(config, secretsPath, 100)
		c.startInformers(5, 100)
	}
	c.awaitHealthy()
}

func TestMemoryOfCustomResourcesThatGrowWhenDecoded(t *testing.T) {
	const count = 500
	c := startCluster(t, 1)
	groups := []string{"a.nacelle.test", "b.nacelle.test", "c.nacelle.test"}
	for _, group := range groups {
		c.defineTables(group)
	}
	c.storeTables(groups, count, 15)
	c.forEach("their deletion", 200, count, func(ctx context.Context, i int) error {
		return c.replicas[0].client.RESTClient().Delete().AbsPath(tablesPath(groups[i%3]), fmt.Sprint("table-", i)).Do(ctx).Error()
	})
	c.wantCreateAccepted("afterwards")

	c.storeTables(groups[:1], 3*count, 15) // together they don't fit into memory once they are decoded
	c.forEach("deleting the collection", 1, 1, func(ctx context.Context, _ int) error {
		began := time.Now()
		err := c.replicas[0].client.RESTClient().Delete().AbsPath(tablesPath(groups[0])).Do(ctx).Error()
		// Upstream stops after a minute, and the namespace controller then tries again. Its handler and its timeout filter
		// both answer at that moment. If the handler is first, the filter closes the connection.
		if apierrors.IsTimeout(err) || errors.Is(err, io.EOF) && time.Since(began) >= time.Minute {
			return apierrors.NewTooManyRequests(err.Error(), 1)
		}
		return err
	})
	tables := schema.GroupVersionResource{Group: groups[0], Version: "v1", Resource: "tables"}
	want.Equal(t, c.countInPages(metadata.NewForConfigOrDie(c.replicas[0].config).Resource(tables)), 0)
	c.awaitHealthy()
}

// wantCreateAccepted fails the test unless the first attempt to create a small Secret succeeds.
func (c *cluster) wantCreateAccepted(name string) {
	c.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tiny": name}}}
	request := c.replicas[0].client.CoreV1().RESTClient().Post().AbsPath(secretsPath).MaxRetries(0).Body(secret)
	want.NoError(c.t, request.Do(c.t.Context()).Error())
}

// kubectl runs stock kubectl on the clients' host, and returns the number of lines that it prints.
func (c *cluster) kubectl(args ...string) (lines int) {
	c.t.Helper()
	r := c.replicas[0]
	c.clients.WriteFile("/tmp/kubeconfig", r.ReadFile(dataDir+"/admin.kubeconfig"), 0o600)
	command := []string{upstream.Kubectl(c.t), "--kubeconfig=/tmp/kubeconfig", "--server", r.config.Host, "--tls-server-name=kubernetes"}
	return len(strings.Split(strings.TrimSpace(c.clients.Run(append(command, args...)...)), "\n"))
}

// rotateEncryptionKey rewrites all Secrets, and checks that creates are accepted all the while.
func (c *cluster) rotateEncryptionKey() {
	c.t.Helper()
	r, began := c.replicas[0], time.Now()
	rotation := r.Start(r.nacelle("rotate", "encryption-key")...)
	for i := 0; !rotation.Exited() && time.Since(began) < 3*waitTimeout; i++ {
		c.wantCreateAccepted(fmt.Sprint("during-rotation-", i))
		c.hold(time.Second)
	}
	if !rotation.Exited() || rotation.Wait() != 0 {
		c.t.Fatalf("the rotation failed:\n%s", rotation.Output())
	}
	c.t.Logf("rotated the encryption key in %s", time.Since(began).Round(time.Second))
}

func (c *cluster) saveBackup() {
	c.t.Helper()
	r := c.replicas[0]
	r.Run(r.nacelle("snapshot", "save", path.Join(volumePath, "backup"))...)
	c.supervise()
}

// awaitDefragmentation waits until the old versions that a rotation has left are gone from the file, and only the data is in it.
func (c *cluster) awaitDefragmentation(dataBytes int64) {
	c.t.Helper()
	c.args = append(c.args, "--apiserver-arg=etcd-compaction-interval=20s")
	c.restart()
	c.await("a defragmentation", func() error {
		status, err := c.replicas[0].status()
		return errorUnless(err == nil && status.Storage.FileBytes < dataBytes*3/2, "the storage is %+v: %v", status.Storage, err)
	})
}

func (c *cluster) restart() {
	c.t.Helper()
	c.replicas[0].kill()
	c.replicas[0].startServer()
	c.awaitHealthy()
}

// With this flag, kubectl asks for a table of whole objects, without pages.
const sortByAge = "--sort-by=.metadata.creationTimestamp"

func TestMemoryOfASortedTableOfSecrets(t *testing.T) {
	const count = 300
	c := startCluster(t, 1)
	c.storeSecrets("large", count, 500*kibibyte)
	c.wantCreateAccepted("one")
	want.Equal(t, c.kubectl("get", "secrets", "--no-headers", sortByAge, "--selector=tiny=one"), 1)
	for range 2 {
		want.Equal(t, c.kubectl("get", "secrets", "--no-headers", sortByAge), count+1)
	}
	// Whether the response's buffer still fits when it last doubles depends on how much garbage the heap has at that moment.
	c.forEach("tables of whole objects", 1, 20, func(ctx context.Context, _ int) error {
		body, err := c.replicas[0].client.CoreV1().RESTClient().Get().AbsPath(secretsPath).Param("includeObject", "Object").
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").Stream(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(io.Discard, body)
		return err
	})
	c.awaitHealthy()
}

func TestMemoryOf500MiBOfSecrets(t *testing.T) {
	const count = 1024
	c := startCluster(t, 1)
	c.storeSecrets("large", count, 500*kibibyte)
	c.restart()
	c.startInformers(3, count)
	want.Equal(t, c.kubectl("get", "secrets", "--no-headers"), count)
	// The sorted table doesn't fit, and its 429 advises plain JSON, which kubectl also uses for names.
	want.Equal(t, c.kubectl("get", "secrets", sortByAge, "--output=name"), count)

	client, err := rest.HTTPClientFor(c.replicas[0].config)
	want.NoError(t, err)
	c.forEach("lists without pages", 4, 4, func(ctx context.Context, _ int) error {
		return download(ctx, client, c.replicas[0].config.Host+secretsPath, protobuf, count*500*kibibyte)
	})
	c.rotateEncryptionKey()
	c.saveBackup()
	c.awaitDefragmentation(count * 500 * kibibyte)

	secrets := metadata.NewForConfigOrDie(c.replicas[0].config).Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	c.forEach("deleting the collection", 1, 1, func(ctx context.Context, _ int) error {
		return secrets.Namespace(blobNamespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	})
	want.Equal(t, c.countInPages(secrets.Namespace(blobNamespace)), 0)
	c.awaitHealthy()
}

func TestMemoryOf500MiBOfCustomResources(t *testing.T) {
	const group, count = "nacelle.test", 1500
	c := startCluster(t, 1)
	r := c.replicas[0]
	c.defineTables(group)
	c.storeTables([]string{group}, count, 152)
	c.restart()
	tables := metadata.NewForConfigOrDie(r.config).Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: "tables"})
	want.Equal(t, c.countInPages(tables), count)
	want.Error(t, r.client.RESTClient().Get().AbsPath(tablesPath(group)).MaxRetries(0).Do(t.Context()).Error(), "pages with ?limit")
	c.rotateEncryptionKey()
	c.saveBackup()

	definition := "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/tables." + group
	want.NoError(t, r.client.RESTClient().Delete().AbsPath(definition).Do(t.Context()).Error())
	c.inParallel("deleting the CRD", 1, func(ctx context.Context) (bool, error) {
		err := r.client.RESTClient().Get().AbsPath(definition).Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		waitFor(ctx, time.Second)
		return false, err
	})
	c.awaitHealthy()
}

func TestMemoryOfThreeReplicasWithLargeSecrets(t *testing.T) {
	c := startCluster(t, 3)
	c.storeSecrets("large", 1024, 500*kibibyte)
	c.wantCreateAccepted("afterwards")
	c.awaitHealthy()
}

// Each round has the same names. Upstream keeps metrics for every name that it has seen.
func TestMemoryOfCRDsThatComeAndGo(t *testing.T) {
	const count, definitions = 200, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	c := startCluster(t, 1)
	r := c.replicas[0]
	crds := metadata.NewForConfigOrDie(r.config).Resource(extensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	gauges := func() (heap, goroutines float64) {
		var now usage
		now.sample(r)
		return now[1][0], now[2][0]
	}
	_, atFirst := gauges()
	var afterOneRound float64
	for round := range 3 {
		for number := range count {
			c.defineTables(fmt.Sprint("group", number, ".nacelle.test"))
		}
		c.await("the controllers to watch every kind", func() error {
			_, goroutines := gauges()
			return errorUnless(goroutines > atFirst+8*count, "there are %.0f goroutines", goroutines)
		})
		want.NoError(t, r.client.RESTClient().Delete().AbsPath(definitions).Do(t.Context()).Error())
		c.await("the CRDs and their memory to go", func() error {
			left, err := crds.List(t.Context(), metav1.ListOptions{})
			want.NoError(t, err)
			want.NoError(t, r.client.RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(t.Context()).Error())
			heap, goroutines := gauges()
			if round == 0 {
				afterOneRound = heap
			}
			return errorUnless(len(left.Items) == 0 && goroutines < atFirst+count/2 && heap < 1.15*afterOneRound,
				"%d CRDs, %.0f goroutines (%.0f at first) and %.0f MiB of heap (%.0f after one round)",
				len(left.Items), goroutines, atFirst, heap, afterOneRound)
		})
		t.Logf("round %d: %d MiB", round+1, r.AnonymousMemory()/mebibyte)
	}
	want.Equal(t, strings.Contains(r.server.Output(), "Failed to watch"), false)
}

// TestMemoryComesBack shortens the time between compactions, because etcd's index holds each deleted key until one.
func TestMemoryComesBack(t *testing.T) {
	const count = 20_000
	c := startCluster(t, 1, "--apiserver-arg=etcd-compaction-interval=20s")
	r := c.replicas[0]
	configMaps := r.client.CoreV1().ConfigMaps(blobNamespace)
	c.hold(30 * time.Second) // the server frees what its start has left over
	empty := r.AnonymousMemory()
	c.forEach("20,000 ConfigMaps", 16, count, func(ctx context.Context, i int) error {
		_, err := configMaps.Create(ctx, blob(fmt.Sprint("small-", i), kibibyte), create)
		return err
	})
	c.forEach("their deletion", 16, count, func(ctx context.Context, i int) error {
		return configMaps.Delete(ctx, fmt.Sprint("small-", i), metav1.DeleteOptions{})
	})
	c.await("memory to come back", func() error {
		now := r.AnonymousMemory()
		return errorUnless(now <= empty*3/2, "%d MiB are in use, and %d MiB were at first", now/mebibyte, empty/mebibyte)
	})
	t.Logf("%d MiB at first, and %d MiB at the end", empty/mebibyte, r.AnonymousMemory()/mebibyte)
}
