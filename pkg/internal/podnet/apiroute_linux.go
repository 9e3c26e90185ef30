package podnet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"k8s.io/kubernetes/pkg/util/iptables"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

var apiChain = &chain{iptables.TableNAT, "NACELLE-API", []iptables.Chain{iptables.ChainPrerouting, iptables.ChainOutput}}

// forwarderAddress is scoped to the host and deprecated, so that the machine never picks it as a source.
func forwarderAddress(network cluster.Network) *netlink.Addr {
	return &netlink.Addr{IPNet: hostNet(network.Forwarder().Addr()), Scope: unix.RT_SCOPE_HOST, Flags: unix.IFA_F_NODAD, ValidLft: math.MaxUint32}
}

// AddForwarderAddress puts the endpoint of the kubernetes Service on loopback.
func AddForwarderAddress(network cluster.Network) error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.AddrReplace(loopback, forwarderAddress(network))
}

// KeepAPIRule does kube-proxy's job for the kubernetes Service alone, until ctx
// ends. A CNI that replaces kube-proxy needs the API before it can start.
func KeepAPIRule(ctx context.Context, network cluster.Network) error {
	for {
		if err := ensureRules(network.Services[:1], func(netip.Prefix) map[*chain][]string {
			return map[*chain][]string{apiChain: {
				fmt.Sprintf("-d %s -p tcp --dport 443 -j DNAT --to-destination %s", network.APIServiceIP(), network.Forwarder()),
			}}
		}); err != nil {
			return err
		}
		if !lifecycle.Sleep(ctx, repairPeriod) {
			return nil
		}
	}
}

// RemoveAPIRule undoes KeepAPIRule.
func RemoveAPIRule() error { return removeChains([]*chain{apiChain}) }

// RemoveForwarderAddress undoes AddForwarderAddress.
func RemoveForwarderAddress(network cluster.Network) error {
	loopback, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.AddrDel(loopback, forwarderAddress(network))
	}
	if errors.Is(err, unix.EADDRNOTAVAIL) {
		return nil
	}
	return err
}
