package apiserver

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/nacelle-k8s/nacelle/test/want"
)

type fullStore map[string][2]int64

func (s fullStore) Size(key string) (total, largest int64) { return s[key][0], s[key][1] }
func (fullStore) MemoryShortage() error                    { return errors.New("short") }

func TestCosts(t *testing.T) {
	costs := estimator{fullStore{
		"/registry/pods/": {9000, 100}, "/registry/pods/a/": {500, 100}, "/registry/pods/a/small": {100, 100}, "/registry/pods/a/large": {50_000, 50_000},
		"/registry/example.com/things/": {70, 7}, "/registry/namespaces/a": {30, 30},
	}, func(resource schema.GroupResource) string { return resource.Resource }}
	paths := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	const pods = "/api/v1/namespaces/a/pods"
	for line, expected := range map[string]struct {
		bytes   int64
		refused bool
	}{
		"GET /api/v1/pods":                                      {9000 * readCopies, false},
		"GET /api/v1/pods?limit=2":                              {200 * readCopies, false},
		"GET /api/v1/pods?limit=2&labelSelector=a":              {9000 * readCopies, false},
		"GET /api/v1/pods?limit=2&resourceVersion=0":            {9000 * readCopies, false},
		"GET " + pods + "?pretty=true":                          {500 * wholeCopies, false},
		"GET /apis/example.com/v1/things":                       {70 * readCopies, false},
		"GET /api/v1/namespaces/a":                              {30 * readCopies, false},
		"POST " + pods:                                          {2 * writeCopies, true},
		"POST " + pods + "/small/eviction":                      {100 * writeCopies, false},
		"PATCH " + pods + "/small":                              {100 * writeCopies, false},
		"PATCH " + pods + "/large":                              {50_000 * writeCopies, true},
		"PATCH " + pods + "/new apply-patch+yaml":               {2 * yamlCopies, true},
		"DELETE " + pods + "/large":                             {50_000 * writeCopies, false},
		"POST /apis/authentication.k8s.io/v1/tokenreviews":      {2 * writeCopies, false},
		"POST /apis/coordination.k8s.io/v1/namespaces/a/leases": {2 * writeCopies, false},
	} {
		words := append(strings.Fields(line), "json")
		r := httptest.NewRequest(words[0], words[1], strings.NewReader("{}"))
		r.Header.Set("Content-Type", "application/"+words[2])
		info, err := paths.NewRequestInfo(r)
		want.NoError(t, err)
		plenty, trickle := newBudget(1<<30, func() int64 { return 1 << 30 }), rate.NewLimiter(0, 50_000)
		if _, err = admit(r, info, costs, plenty, trickle); line == "PATCH "+pods+"/large" {
			want.NoError(t, err) // once, as when a finalizer is removed
			_, err = admit(r, info, costs, plenty, trickle)
		}
		if bytes := costs.estimate(r, info).bytes(); bytes != expected.bytes || (err != nil) != expected.refused {
			t.Errorf("%s: got %d bytes and %v, want %+v", line, bytes, err, expected)
		}
	}
}

func TestBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := context.Background()
		b := newBudget(100, func() int64 { return 1000 })
		huge, began := b.take(ctx, 500), time.Now()
		want.Equal(t, b.take(ctx, 50) == nil, true)
		want.Equal(t, time.Since(began), longestWait)

		admitted := make(chan func(), mostWaiting)
		for range mostWaiting {
			go func() { admitted <- b.take(ctx, 50) }()
		}
		synctest.Wait()
		b.take(ctx, 25)() // a small one passes the queue
		synctest.Wait()
		began = time.Now()
		want.Equal(t, b.take(ctx, 50) == nil, true)
		want.Equal(t, time.Since(began), 0)

		huge()
		for range mostWaiting {
			(<-admitted)()
		}
		want.Equal(t, b.taken, 0)
	})
}
