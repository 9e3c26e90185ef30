// Package memorylimit keeps API requests from taking the process over its memory limit. It estimates the memory that
// each request needs, and delays or rejects those that don't fit. Package apiserver installs it.
//
// Upstream's limits are not enough: they count requests, know sizes only as of a minute ago, and don't apply to system:masters.
package memorylimit

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericserver "k8s.io/apiserver/pkg/server"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/memory"
)

const (
	// minTrackedBytes is the cost up to which a request needs no budget. Upstream's limit on the number of requests covers those.
	minTrackedBytes = 128 << 10
	// smallObjectBytes is the most that an update may write while memory is short.
	smallObjectBytes = 16 << 10
	// shortageWriteRate is how many bytes a second may be written to larger objects while memory is short,
	// if they don't grow. It lets their finalizers be removed.
	shortageWriteRate = 1 << 20
)

// Install adds a filter to the server's handler chain that responds with 429 to a request that might exceed the memory limit.
// It does nothing if the process has no limit. resourcePrefix returns the part of etcd's keys that names a built-in resource.
// reservesLists reports whether a resource's storage reserves the memory of its lists itself, through ListMemory.
func Install(
	config *genericserver.Config, store Store,
	resourcePrefix func(schema.GroupResource) string, reservesLists func(schema.GroupResource) bool,
) {
	limit := memory.Limit()
	if limit == 0 {
		return
	}
	costs := estimator{store, resourcePrefix}
	// Writes get a small budget, because etcd applies them one by one, and a long queue there ends in timeouts.
	reads, writes := newBudget(limit/4, memory.Available), newBudget(limit/16, memory.Available)
	shortageWrites := rate.NewLimiter(shortageWriteRate, maxBodyBytes)
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
		return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			info, _ := request.RequestInfoFrom(r.Context())
			caller, _ := request.UserFrom(r.Context())
			// The API server's own requests are exempt: it may make them for a request that has already reserved its memory.
			isExempt := !info.IsResourceRequest || config.LongRunningFunc(r, info) || caller.GetName() == user.APIServerUser
			isList := info.Verb == "list" || info.Verb == "deletecollection"
			if isList && reservesLists(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}) {
				ctx, list := WithListMemory(r.Context(), limit/16)
				if list.copies = responseCopies(r) - readCopies; !isExempt {
					list.budget = reads
				}
				defer list.close()
				api.ServeHTTP(w, r.WithContext(ctx))
				return
			}
			if isExempt {
				api.ServeHTTP(w, r)
				return
			}
			inFlight := writes
			if info.Verb == "get" || isList {
				inFlight = reads
			}
			release, err := admit(r, info, costs, inFlight, shortageWrites)
			if err != nil {
				// Read the body first. A client that is still sending over HTTP/1.1 would otherwise see a reset instead of the response.
				_, _ = io.CopyN(io.Discard, r.Body, maxBodyBytes)
				version := schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}
				responsewriters.ErrorNegotiated(apierrors.NewTooManyRequests(err.Error(), 1), config.Serializer, version, w, r)
				return
			}
			defer release()
			api.ServeHTTP(w, r)
		}), config)
	}
}

// admit reserves the request's memory and returns the function that releases it, or returns why the request is rejected.
func admit(
	r *http.Request, info *request.RequestInfo, costs estimator, inFlight *budget, shortageWrites *rate.Limiter,
) (release func(), err error) {
	cost := costs.estimate(r, info)
	release = func() {}
	if cost.bytes() > minTrackedBytes {
		release = inFlight.reserve(r.Context(), cost.bytes())
	}
	if release == nil {
		return nil, fmt.Errorf("the server has no memory to spare for a request of %d KiB; try again", cost.stored>>10)
	}
	isBufferedList := info.Verb == "list" && cost.copies > readCopies
	// These checks come after the wait, because the caches may have grown during it.
	switch {
	case growsCaches(info, cost):
		err = checkShortage(costs.store, cost, shortageWrites)
	case isBufferedList && cost.bytes() > memory.Available():
		err = fmt.Errorf("a list of %d MiB doesn't fit into the server's memory in this format; "+
			"ask for plain JSON, or for pages with ?limit", cost.stored>>20)
	case isBufferedList && inFlight.takesOverHalf(cost.bytes()):
		release = withCleanup(release, memory.LimitGarbage(cost.bytes()))
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// checkShortage returns an error if memory is short, except for a limited rate of writes that don't grow their object.
func checkShortage(store Store, cost cost, shortageWrites *rate.Limiter) error {
	shortage := store.MemoryShortage()
	if shortage == nil || !cost.keepsSize {
		return shortage
	}
	withinRate := shortageWrites.AllowN(time.Now(), int(cost.stored))
	if withinRate {
		return nil
	}
	return shortage
}

// growsCaches reports whether a request adds data to the caches, and so must be rejected while memory is short. It exempts
// what a cluster needs to keep running and to shrink: leases, reviews, tokens, evictions and small updates.
func growsCaches(info *request.RequestInfo, cost cost) bool {
	if info.APIGroup == "authentication.k8s.io" || info.APIGroup == "authorization.k8s.io" {
		return false
	}
	switch info.Verb {
	case "create":
		return info.Subresource == "" && (info.Resource != "leases" || cost.stored > smallObjectBytes)
	case "update", "patch":
		return cost.stored > smallObjectBytes || cost.isNew && info.Resource != "leases"
	}
	return false
}
