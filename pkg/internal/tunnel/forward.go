package tunnel

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// Forward passes the connections of a node's pods on to the API, until ctx
// ends. Their TLS stays between the pod and the API server.
func Forward(ctx context.Context, listener net.Listener, server Server) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		pod, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			logging.Log().Error(err, "Accepting a pod's connection to the API failed")
			lifecycle.Sleep(ctx, time.Second)
			continue
		}
		go func() {
			defer pod.Close()
			api, err := server.dialForPod(ctx)
			if err != nil {
				logging.Log().V(1).Info("Could not forward a pod's connection to the API", "err", err)
				return
			}
			Splice(pod, api)
		}()
	}
}

// A name may lead to a proxy that routes by SNI, and pods send none or the
// Service's. So their TLS travels inside a connection that names the endpoint.
func (s Server) dialForPod(ctx context.Context) (net.Conn, error) {
	if _, err := netip.ParseAddr(s.Endpoint.Host); err == nil {
		return s.connect(ctx)
	}
	return s.upgrade(ctx, cluster.ForwardPath, forwardProtocol)
}
