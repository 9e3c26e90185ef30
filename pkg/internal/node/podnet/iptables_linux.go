package podnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"sigs.k8s.io/iptables-wrappers/pkg/iptables"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// chain is an iptables chain, and the built-in chains that jump to it.
type chain struct {
	table iptables.Table
	name  iptables.Chain
	from  []iptables.Chain
}

var (
	masqueradeChain = &chain{iptables.TableNAT, "NACELLE-MASQUERADE", []iptables.Chain{iptables.ChainPostrouting}}
	forwardChain    = &chain{iptables.TableFilter, "NACELLE-FORWARD", []iptables.Chain{iptables.ChainForward}}
	podChains       = []*chain{masqueradeChain, forwardChain}
)

// podRules returns the rules for one of the cluster's pod ranges: NAT for traffic that leaves the range, and
// permission to forward traffic from and to it.
func podRules(pods netip.Prefix) map[*chain][]string {
	return map[*chain][]string{
		masqueradeChain: {fmt.Sprintf("-s %s ! -d %[1]s -m addrtype ! --dst-type MULTICAST -j MASQUERADE --random-fully", pods)},
		// Docker and some firewalls set the policy of FORWARD to DROP.
		forwardChain: {fmt.Sprintf("-s %s -j ACCEPT", pods), fmt.Sprintf("-d %s -j ACCEPT", pods)},
	}
}

// ensureRules replaces the rules in Nacelle's chains with those that rulesFor returns, once for the IP family of each
// range. It appends the jumps to these chains, so that the rules of kube-proxy and of network policies come first.
func ensureRules(ranges cluster.Ranges, rulesFor func(netip.Prefix) map[*chain][]string) error {
	ctx := context.Background() // a stop must not leave a chain without its jump
	for _, prefix := range ranges {
		protocol := iptables.ProtocolIPv4
		if prefix.Addr().Is6() {
			protocol = iptables.ProtocolIPv6
		}
		tool, err := iptables.New(ctx, protocol, iptables.UseInstalledMode)
		if err != nil {
			return fmt.Errorf("iptables doesn't work for %s: %w", protocol, err)
		}
		for chain, rules := range rulesFor(prefix) {
			var script bytes.Buffer
			fmt.Fprintf(&script, "*%s\n:%s - [0:0]\n", chain.table, chain.name)
			for _, rule := range rules {
				fmt.Fprintf(&script, "-A %s %s\n", chain.name, rule)
			}
			script.WriteString("COMMIT\n")
			if err := tool.Restore(ctx, script.Bytes()); err != nil {
				return fmt.Errorf("writing iptables chain %s: %w", chain.name, err)
			}
			for _, builtIn := range chain.from {
				if _, err := tool.EnsureRule(ctx, iptables.Append, chain.table, builtIn, "-j", string(chain.name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// removeChains deletes the chains and the jumps to them, in both IP families. It skips chains that don't exist.
func removeChains(chains []*chain) error {
	var problems []error
	ctx := context.Background()
	for _, tool := range iptables.NewBestEffort(ctx, iptables.UseInstalledMode) {
		for _, chain := range chains {
			if exists, _ := tool.ChainExists(ctx, chain.table, chain.name); !exists {
				continue
			}
			for _, builtIn := range chain.from {
				problems = append(problems, tool.DeleteRule(ctx, chain.table, builtIn, "-j", string(chain.name)))
			}
			problems = append(problems, tool.FlushChain(ctx, chain.table, chain.name), tool.DeleteChain(ctx, chain.table, chain.name))
		}
	}
	return errors.Join(problems...)
}

// RemoveKubeletChains removes the chains that the kubelet creates, which `kube-proxy --cleanup` leaves behind.
func RemoveKubeletChains() error {
	return removeChains([]*chain{
		{iptables.TableFilter, "KUBE-FIREWALL", []iptables.Chain{iptables.ChainInput, iptables.ChainOutput}},
		{iptables.TableMangle, "KUBE-IPTABLES-HINT", nil},
		{iptables.TableMangle, "KUBE-KUBELET-CANARY", nil},
		{iptables.TableNAT, "KUBE-KUBELET-CANARY", nil},
		{iptables.TableFilter, "KUBE-KUBELET-CANARY", nil},
	})
}
