package apiserver

import (
	"fmt"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
)

// confineLoopback keeps the server's own credential on the server. Upstream uses
// it, with no egress dialer, for webhooks at kubernetes.default.svc. In a pod that
// name is the hosting cluster's API, and a redirect from there could lead anywhere.
func confineLoopback(loopback *rest.Config) {
	own := strings.TrimPrefix(loopback.Host, "https://")
	loopback.Wrap(func(next http.RoundTripper) http.RoundTripper { return onlyTo{own, next} })
}

type onlyTo struct {
	host string
	next http.RoundTripper
}

func (o onlyTo) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" || request.URL.Host != o.host {
		return nil, fmt.Errorf("the API server's own credential is not sent to %s; name the Service default/kubernetes, not a URL", request.URL.Host)
	}
	return o.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport below.
func (o onlyTo) WrappedRoundTripper() http.RoundTripper { return o.next }
