package agent

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

var healthAddress = net.JoinHostPort("127.0.0.1", strconv.Itoa(cluster.AgentHealthPort))

// health answers whether every part of the agent works.
type health struct {
	gates atomic.Pointer[[]*lifecycle.Gate]
}

func serveHealth(ctx context.Context) (*health, error) {
	listener, err := net.Listen("tcp", healthAddress)
	if err != nil {
		return nil, err
	}
	h := &health{}
	h.watch([]*lifecycle.Gate{lifecycle.NewGate("agent")})
	server := &http.Server{Handler: h, ReadHeaderTimeout: 5 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // a failure shows as a failed probe
	return h, nil
}

func (h *health) watch(gates []*lifecycle.Gate) { h.gates.Store(&gates) }

func (h *health) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	var problems []string
	for _, gate := range *h.gates.Load() {
		if err := gate.Err(); err != nil {
			problems = append(problems, gate.Name()+": "+err.Error())
		}
	}
	if len(problems) > 0 {
		http.Error(w, strings.Join(problems, "; "), http.StatusServiceUnavailable)
	}
}

// Health asks this machine's agent, and returns what doesn't work yet.
func Health(ctx context.Context) error { return probe(ctx, "http://"+healthAddress+"/readyz") }

func probe(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return fmt.Errorf("%s", strings.TrimSpace(string(reason)))
	}
	return nil
}
