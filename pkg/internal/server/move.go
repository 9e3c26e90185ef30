package server

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"sync"

	"github.com/nacelle-k8s/nacelle/pkg/internal/handover"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

// ErrStartAnew means that the cluster has moved away. The process must be replaced at once by
// a new one, which forwards clients. An orderly stop would only answer them with outdated data for longer.
var ErrStartAnew = errors.New("the cluster has moved; starting anew to forward its clients")

func (c *Config) side() handover.Side { return handover.Side{Dir: c.DataDir, Run: c.Run()} }

func (c *Config) newStandby() *handover.Standby {
	return &handover.Standby{Side: c.side(), Host: c.ReplicaHost, Listen: func() (net.Listener, error) { return listen("--listen", c.ListenAddress()) }}
}

func (s *server) addDeparture(handlers map[string]http.Handler) {
	departure := &handover.Departure{Side: s.config.side(), Store: s.etcd, Alone: s.replica.Alone, Left: sync.OnceFunc(func() { close(s.left) })}
	maps.Copy(handlers, departure.Handlers())
}

func (s *server) runUntilLeft(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() { stopped <- lifecycle.Run(ctx, s.components(ctx)...) }()
	select {
	case err := <-stopped:
		return err
	case <-s.left:
		return ErrStartAnew
	}
}
