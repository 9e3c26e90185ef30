package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// serveMonitor answers from the first moment of the process to its last, unlike
// the API, which can't start without a quorum.
func (s *server) serveMonitor(listener net.Listener) {
	mux := http.NewServeMux()
	// Alive means only that the process answers. A restart never mends a lost quorum.
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := s.readiness(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", s.metricsHandler())
	_ = (&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener) // a failure shows as failed probes
}

func (s *server) readiness(ctx context.Context) error {
	if s.standby.Forwards() { // so that its Service sends it clients
		return nil
	}
	if quorum := s.quorum.Load(); quorum != nil && quorum.Err() != nil {
		return quorum.Err()
	}
	if err := s.started.Err(); err != nil {
		return err
	}
	for _, gate := range s.gates() {
		if err := gate.Err(); err != nil {
			return fmt.Errorf("%s: %w", gate.Name(), err)
		}
	}
	return s.api.Health(ctx)
}
