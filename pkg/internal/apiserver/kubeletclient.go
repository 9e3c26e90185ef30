package apiserver

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"reflect"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	kubeletclient "k8s.io/kubernetes/pkg/kubelet/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/renewing"
)

// Upstream's transport to kubelets cuts every exec and log stream at a renewal,
// notices one only after five minutes, and for exec never notices a new CA. It
// can't be replaced through any option. But client-go hands out one cached
// transport for equal settings, so we get it first and change what is inside.

// followRenewals prepares the transports that upstream will get for cfg. The
// cache is weak, so the caller must hold on to them until upstream has them too.
func followRenewals(cfg *kubeletclient.KubeletClientConfig, dial utilnet.DialFunc) (held []http.RoundTripper, err error) {
	cfg.Lookup = nil // a dialer would make the settings unequal
	files := cfg.TLSClientConfig
	for caFile, get := range map[string]func(*kubeletclient.KubeletClientConfig) (http.RoundTripper, error){
		files.CAFile: kubeletclient.MakeTransport,
		"":           kubeletclient.MakeInsecureTransport,
	} {
		following, oursErr := renewing.New(caFile, files.CertFile, dial)
		ours := &retryReads{following}
		cached, cachedErr := get(cfg)
		if err := errors.Join(oursErr, cachedErr); err != nil {
			return nil, err
		}
		replaceInside(cached, ours)
		// Anything else would dial kubelets past the tunnel.
		if again, err := get(cfg); err != nil || !wraps(again, ours) {
			return nil, errors.New("client-go doesn't share its transports; is its feature gate ClientsAllowTLSCacheGC off?")
		}
		held = append(held, cached)
	}
	return held, nil
}

func replaceInside(transport, with http.RoundTripper) {
	for wrapper, ok := transport.(utilnet.RoundTripperWrapper); ok; wrapper, ok = wrapper.WrappedRoundTripper().(utilnet.RoundTripperWrapper) {
		if value := reflect.Indirect(reflect.ValueOf(wrapper)); value.Type().Name() == "trackedTransport" {
			if field := value.FieldByName("rt"); field.IsValid() {
				reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(with))
			}
			return
		}
	}
}

func wraps(outer, inner http.RoundTripper) bool {
	wrapper, ok := outer.(utilnet.RoundTripperWrapper)
	return outer == inner || ok && wraps(wrapper.WrappedRoundTripper(), inner)
}

// retryReads covers a request for logs that set out on a kept connection just as its kubelet restarted.
type retryReads struct{ *renewing.Transport }

func (r *retryReads) RoundTrip(request *http.Request) (*http.Response, error) {
	reused := false
	traced := request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { reused = info.Reused },
	}))
	response, err := r.Transport.RoundTrip(traced)
	if err != nil && reused && request.Method == http.MethodGet && request.Body == nil && request.Context().Err() == nil {
		return r.Transport.RoundTrip(request)
	}
	return response, err
}
