package podnet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/iptables-wrappers/pkg/iptables"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

var (
	apiNATChain   = &chain{iptables.TableNAT, "NACELLE-API", []iptables.Chain{iptables.ChainPrerouting, iptables.ChainOutput}}
	apiInputChain = &chain{iptables.TableFilter, "NACELLE-API", []iptables.Chain{iptables.ChainInput}}
)

// forwarderAddress returns the address on which the agent's API forwarder listens. It has host scope and is deprecated
// (its preferred lifetime is 0), so that the machine never picks it as a source address.
func forwarderAddress(network cluster.Network) *netlink.Addr {
	return &netlink.Addr{
		IPNet:    hostNet(network.Forwarder().Addr()),
		Scope:    unix.RT_SCOPE_HOST,
		Flags:    unix.IFA_F_NODAD,
		ValidLft: math.MaxUint32,
	}
}

// AddForwarderAddress adds the forwarder's address, which is the endpoint of the kubernetes Service, to the loopback
// interface.
func AddForwarderAddress(network cluster.Network) error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.AddrReplace(loopback, forwarderAddress(network))
}

// SyncAPIRules maintains the iptables rules that let pods reach the forwarder, until ctx ends. One rule accepts their
// connections even if the firewall's policy is to drop. Without kube-proxy, another translates the kubernetes Service's
// address, because a CNI that replaces kube-proxy needs the API before it can start.
func SyncAPIRules(ctx context.Context, network cluster.Network, withKubeProxy bool) error {
	forwarder := network.Forwarder()
	rules := map[*chain][]string{
		apiInputChain: {fmt.Sprintf("-d %s -p tcp --dport %d -j ACCEPT", forwarder.Addr(), forwarder.Port())},
		apiNATChain:   nil,
	}
	if !withKubeProxy {
		rules[apiNATChain] = []string{
			fmt.Sprintf("-d %s -p tcp --dport 443 -j DNAT --to-destination %s", network.APIServiceIP(), forwarder),
		}
	}
	rulesFor := func(netip.Prefix) map[*chain][]string { return rules }
	for {
		if err := ensureRules(network.Services[:1], rulesFor); err != nil {
			return err
		}
		if !lifecycle.Sleep(ctx, resyncPeriod) {
			return nil
		}
	}
}

// RemoveAPIRules undoes SyncAPIRules.
func RemoveAPIRules() error { return removeChains([]*chain{apiNATChain, apiInputChain}) }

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
