package tunnel

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// Destination is a host, a host and port, or a range, that the server dials without the tunnel.
type Destination struct {
	host, port string
	ips        netip.Prefix
}

// ParseDestination reads HOST, HOST:PORT or CIDR.
func ParseDestination(text string) (Destination, error) {
	if ips, err := cluster.ParseRange(text); err == nil {
		return Destination{ips: ips}, nil
	}
	if host, err := cluster.ParseHost(text); err == nil {
		return Destination{host: host}, nil
	}
	if endpoint, err := cluster.ParseEndpoint(text); err == nil && !strings.Contains(text, "/") {
		return Destination{host: endpoint.Host, port: strconv.Itoa(int(endpoint.Port))}, nil
	}
	return Destination{}, fmt.Errorf("found %q, want HOST, HOST:PORT or a CIDR", text)
}

// matches never resolves a name: a tenant could make one resolve to anything.
func (d Destination) matches(host, port string) bool {
	host, err := cluster.ParseHost(host)
	if err != nil {
		return false
	}
	if ip, err := netip.ParseAddr(host); err == nil && d.ips.Contains(ip) {
		return true
	}
	return host == d.host && (d.port == "" || d.port == port)
}
