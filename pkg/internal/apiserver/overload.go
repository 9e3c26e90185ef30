package apiserver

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

	"github.com/nacelle-k8s/nacelle/pkg/internal/memory"
)

const (
	// trifle is the cost below which upstream's limit on the number of requests is enough.
	trifle = 128 << 10
	// smallObject is the most that an update may write while memory is short.
	smallObject = 16 << 10
	// trickleRate, in bytes a second, lets larger objects lose their finalizers even then.
	trickleRate = 1 << 20
)

// guardMemory answers 429 to a request that might take the process over its memory limit. Upstream's
// limits count requests, know sizes only as of a minute ago, and don't apply to system:masters.
func guardMemory(config *genericserver.Config, costs estimator) {
	limit := memory.Limit()
	if limit == 0 || costs.store == nil {
		return
	}
	// Writes get little: etcd takes them one by one, and a long queue there ends in timeouts.
	reads, writes := newBudget(limit/4, memory.Spare), newBudget(limit/16, memory.Spare)
	trickle := rate.NewLimiter(trickleRate, largestBody)
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
		return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			info, _ := request.RequestInfoFrom(r.Context())
			caller, _ := request.UserFrom(r.Context())
			// The server's own requests may be made on behalf of one that already has its share.
			if !info.IsResourceRequest || config.LongRunningFunc(r, info) || caller.GetName() == user.APIServerUser {
				api.ServeHTTP(w, r)
				return
			}
			inFlight := writes
			if info.Verb == "get" || info.Verb == "list" || info.Verb == "deletecollection" {
				inFlight = reads
			}
			giveBack, err := admit(r, info, costs, inFlight, trickle)
			if err != nil {
				// A client that is still sending over HTTP/1.1 would see a reset, and not the answer.
				_, _ = io.CopyN(io.Discard, r.Body, largestBody)
				version := schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}
				responsewriters.ErrorNegotiated(apierrors.NewTooManyRequests(err.Error(), 1), config.Serializer, version, w, r)
				return
			}
			defer giveBack()
			api.ServeHTTP(w, r)
		}), config)
	}
}

func admit(r *http.Request, info *request.RequestInfo, costs estimator, inFlight *budget, trickle *rate.Limiter) (giveBack func(), err error) {
	cost := costs.estimate(r, info)
	if cost.bytes() <= trifle {
		giveBack = func() {}
	} else if giveBack = inFlight.take(r.Context(), cost.bytes()); giveBack == nil {
		return nil, fmt.Errorf("the server has no memory to spare for a request of %d KiB; try again", cost.stored>>10)
	}
	// Checked after the wait, during which the caches may have grown.
	switch {
	case fillsCaches(info, cost):
		if err = costs.store.MemoryShortage(); err != nil && cost.addsLittle && trickle.AllowN(time.Now(), int(cost.stored)) {
			err = nil
		}
	case info.Verb == "list" && cost.copies > readCopies && cost.bytes() > memory.Spare():
		err = fmt.Errorf("a list of %d MiB doesn't fit into the server's memory in this format; ask for plain JSON, or for pages with ?limit", cost.stored>>20)
	}
	if err != nil {
		giveBack()
		return nil, err
	}
	return giveBack, nil
}

// fillsCaches spares what a cluster needs to keep running and to shrink: leases, reviews, tokens, evictions and small updates.
func fillsCaches(info *request.RequestInfo, cost cost) bool {
	if info.APIGroup == "authentication.k8s.io" || info.APIGroup == "authorization.k8s.io" {
		return false
	}
	switch info.Verb {
	case "create":
		return info.Subresource == "" && (info.Resource != "leases" || cost.stored > smallObject)
	case "update", "patch":
		return cost.stored > smallObject || cost.isNew && info.Resource != "leases"
	}
	return false
}
