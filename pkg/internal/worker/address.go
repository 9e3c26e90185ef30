package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// Addresses returns the node's IPs: those that were set, or else the ones that
// the machine would send from, in the order of the cluster's IP families.
func (c *Config) Addresses(ctx context.Context, network cluster.Network) ([]netip.Addr, error) {
	for _, ip := range c.NodeIPs {
		if !HasAddress(ip) {
			return nil, fmt.Errorf("--node-ip %s is not an address of this machine; see `ip address`", ip)
		}
	}
	if len(c.NodeIPs) > 0 {
		return c.NodeIPs, nil
	}
	var ips []netip.Addr
	for _, pods := range network.Pods {
		// A documentation address stands for the default route. Without one, the way to the server will do.
		udp, elsewhere := "udp4", "203.0.113.1:9"
		if pods.Addr().Is6() {
			udp, elsewhere = "udp6", "[2001:db8::1]:9"
		}
		for _, destination := range []string{elsewhere, c.Endpoint.String()} {
			if ip := sourceFor(ctx, udp, destination); ip.IsGlobalUnicast() {
				ips = append(ips, ip)
				break
			}
		}
	}
	if len(ips) == 0 {
		return nil, errors.New("this machine has no default route in the cluster's IP family; add one, or set --node-ip")
	}
	return ips, nil
}

// sourceFor only consults the routing table: connecting a UDP socket sends nothing.
func sourceFor(ctx context.Context, udp, destination string) netip.Addr {
	conn, err := (&net.Dialer{}).DialContext(ctx, udp, destination)
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
}

// HasAddress reports whether one of the machine's interfaces has ip. If it can't tell, it says yes.
func HasAddress(ip netip.Addr) bool {
	addresses, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}
