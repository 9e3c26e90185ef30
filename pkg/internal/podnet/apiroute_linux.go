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

var (
	apiNATChain   = &chain{iptables.TableNAT, "NACELLE-API", []iptables.Chain{iptables.ChainPrerouting, iptables.ChainOutput}}
	apiInputChain = &chain{iptables.TableFilter, "NACELLE-API", []iptables.Chain{iptables.ChainInput}}
)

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

// KeepAPIRules lets pods through a firewall whose policy is to drop, until ctx
// ends. Without kube-proxy it also does its job for the kubernetes Service: a
// CNI that replaces kube-proxy needs the API before it can start.
func KeepAPIRules(ctx context.Context, network cluster.Network, withKubeProxy bool) error {
	forwarder := network.Forwarder()
	rules := map[*chain][]string{
		apiInputChain: {fmt.Sprintf("-d %s -p tcp --dport %d -j ACCEPT", forwarder.Addr(), forwarder.Port())},
		apiNATChain:   nil,
	}
	if !withKubeProxy {
		rules[apiNATChain] = []string{fmt.Sprintf("-d %s -p tcp --dport 443 -j DNAT --to-destination %s", network.APIServiceIP(), forwarder)}
	}
	for {
		if err := ensureRules(network.Services[:1], func(netip.Prefix) map[*chain][]string {
			return rules
		}); err != nil {
			return err
		}
		if !lifecycle.Sleep(ctx, repairPeriod) {
			return nil
		}
	}
}

// RemoveAPIRules undoes KeepAPIRules.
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
