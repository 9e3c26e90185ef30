// Package replica makes several servers one control plane. It decides whether a
// member founds, joins or resumes, and keeps etcd's membership in step with the
// wanted number of replicas.
package replica

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Replicas of neighbouring versions meet during an upgrade: add fields, never change one.
const (
	probePath   = "/v1/probe"
	joinPath    = "/v1/join"
	leavePath   = "/v1/leave"
	tunnelsPath = "/v1/tunnels"

	probeTimeout  = 2 * time.Second
	changeTimeout = 10 * time.Second
	maxMessage    = 64 << 10
	// minimumCircle is how many names are tried even if fewer replicas are wanted: the rest may still be there.
	minimumCircle = 3
)

type probeRequest struct {
	MemberID uint64 `json:"memberID"`
}

type probeAnswer struct {
	Running   bool  `json:"running"`
	HasLeader bool  `json:"hasLeader"`
	Epoch     int64 `json:"epoch"`
	Voters    int   `json:"voters"`
	// Removed is about the asker's MemberID.
	Removed bool `json:"removed"`
}

type joinRequest struct {
	Ordinal  int            `json:"ordinal"`
	Epoch    int64          `json:"epoch"`
	Services cluster.Ranges `json:"serviceCIDR"`
}

type joinAnswer struct {
	Members []string `json:"members"` // etcd's peer URLs
}

type leaveRequest struct {
	MemberID uint64 `json:"memberID"`
	Replicas int    `json:"replicas"`
}

type leaveAnswer struct{}

// circle is one replica's way to the others.
type circle struct {
	self cluster.ReplicaHost
	run  rundir.Dir
}

func (c circle) clientTLS() (*tls.Config, error) { return c.run.EtcdTLS(rundir.EtcdClient) }

func (c circle) others(replicas int) (hosts []cluster.ReplicaHost) {
	for ordinal := range max(replicas, minimumCircle) {
		if ordinal != c.self.Ordinal {
			hosts = append(hosts, c.self.Sibling(ordinal))
		}
	}
	return hosts
}

func call[Request, Answer any](ctx context.Context, c circle, to cluster.ReplicaHost, path string, request Request) (answer Answer, err error) {
	config, err := c.clientTLS()
	if err != nil {
		return answer, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, to.PeerEndpoint().URL()+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	// A name may lead to another pod a moment later, so no connection is kept.
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(post)
	if err != nil {
		return answer, fmt.Errorf("%s is unreachable: %w", to.Name(), err)
	}
	defer response.Body.Close()
	reply := io.LimitReader(response.Body, maxMessage)
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(reply)
		return answer, fmt.Errorf("%s says: %s", to.Name(), strings.TrimSpace(string(reason)))
	}
	return answer, json.NewDecoder(reply).Decode(&answer)
}

func handle[Request, Answer any](serve func(context.Context, Request) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(io.LimitReader(r.Body, maxMessage)).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), changeTimeout)
		defer cancel()
		answer, err := serve(ctx, request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(answer) // fails only if the peer has gone
	}
}

// probe asks the hosts at once. One that doesn't answer gets the zero answer.
func (c circle) probe(ctx context.Context, memberID uint64, hosts ...cluster.ReplicaHost) []probeAnswer {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answers := make([]probeAnswer, len(hosts))
	var all sync.WaitGroup
	for i, host := range hosts {
		all.Go(func() {
			answers[i], _ = call[probeRequest, probeAnswer](ctx, c, host, probePath, probeRequest{memberID})
		})
	}
	all.Wait()
	return answers
}
