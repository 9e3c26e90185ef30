package cluster

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Ranges is one address range, or one of each IP family with the primary first.
type Ranges []netip.Prefix

// ParseRange reads one CIDR.
func ParseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil || prefix.Addr().Is4In6():
		return netip.Prefix{}, fmt.Errorf("%q is not a CIDR; write it like 10.96.0.0/12", text)
	case prefix != prefix.Masked():
		return netip.Prefix{}, fmt.Errorf("%s does not start at the beginning of its range; did you mean %s?", text, prefix.Masked())
	}
	return prefix, nil
}

func (r Ranges) String() string {
	texts := make([]string, len(r))
	for i, prefix := range r {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}

// Contains reports whether ip lies in one of the ranges.
func (r Ranges) Contains(ip netip.Addr) bool {
	return slices.ContainsFunc(r, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}

// Within reports whether each range lies in its counterpart among wider.
func (r Ranges) Within(wider Ranges) bool {
	return slices.EqualFunc(r, wider, func(own, other netip.Prefix) bool { return other.Overlaps(own) && other.Bits() <= own.Bits() })
}

// Network is the cluster's address plan.
type Network struct {
	Services Ranges `json:"serviceCIDR"`
	Pods     Ranges `json:"podCIDR"`
}

var (
	defaultServices = [2]netip.Prefix{netip.MustParsePrefix("10.96.0.0/12"), netip.MustParsePrefix("fd00:10:96::/112")}
	defaultPods     = [2]netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00:10:244::/56")}
	// Pods reach the API at one of these, which every node holds and forwards.
	// Endpoints can't be loopback or link-local, so they come from the
	// benchmarking range (RFC 2544) and a random unique local prefix.
	forwarderAddresses = [2]netip.Addr{netip.MustParseAddr("198.19.255.254"), netip.MustParseAddr("fd6e:6163:656c::1")}
)

// ForwarderPort is where each node's agent forwards the API for its pods.
const ForwarderPort = 6446

func family(ip netip.Addr) int {
	if ip.Is4() {
		return 0
	}
	return 1
}

// WithDefaults fills what is unset, in the IP families of what is set.
func (n Network) WithDefaults() Network {
	matching := func(model Ranges, defaults [2]netip.Prefix) (ranges Ranges) {
		for _, prefix := range model {
			ranges = append(ranges, defaults[family(prefix.Addr())])
		}
		return ranges
	}
	if len(n.Services) == 0 && len(n.Pods) == 0 {
		n.Services = Ranges{defaultServices[0]}
	}
	if len(n.Services) == 0 {
		n.Services = matching(n.Pods, defaultServices)
	}
	if len(n.Pods) == 0 {
		n.Pods = matching(n.Services, defaultPods)
	}
	return n
}

// Validate reports every reason why a cluster couldn't work with these ranges.
func (n Network) Validate() error {
	if err := errors.Join(n.Services.validate("--service-cidr"), n.Pods.validate("--pod-cidr")); err != nil {
		return err
	}
	if !slices.EqualFunc(n.Services, n.Pods, func(a, b netip.Prefix) bool { return family(a.Addr()) == family(b.Addr()) }) {
		return fmt.Errorf("--service-cidr %s and --pod-cidr %s must have the same IP families, in the same order", n.Services, n.Pods)
	}
	var problems []error
	for i, services := range n.Services {
		if services.Overlaps(n.Pods[i]) {
			problems = append(problems, fmt.Errorf("--service-cidr %s overlaps --pod-cidr %s; give them separate ranges", services, n.Pods[i]))
		}
		if longest := services.Addr().BitLen() - 4; services.Bits() > longest {
			problems = append(problems, fmt.Errorf("--service-cidr %s is too small; use a /%d or larger", services, longest))
		}
	}
	return errors.Join(problems...)
}

func (r Ranges) validate(flag string) error {
	if len(r) > 2 || len(r) == 2 && family(r[0].Addr()) == family(r[1].Addr()) {
		return fmt.Errorf("%s %s: give one range, or one IPv4 and one IPv6 range", flag, r)
	}
	for _, prefix := range r {
		if !prefix.Addr().Next().IsGlobalUnicast() || prefix.Addr().IsUnspecified() {
			return fmt.Errorf("%s %s is not a unicast range; use a private one", flag, prefix)
		}
		if forwarder := forwarderAddresses[family(prefix.Addr())]; prefix.Contains(forwarder) {
			return fmt.Errorf("%s %s holds %s, where nodes forward the API; use another range", flag, prefix, forwarder)
		}
	}
	return nil
}

// APIServiceIP returns the address of the kubernetes Service.
func (n Network) APIServiceIP() netip.Addr { return n.Services[0].Addr().Next() }

// DNSServiceIP returns the address of cluster DNS: by convention, the tenth.
func (n Network) DNSServiceIP() netip.Addr {
	ip := n.Services[0].Addr()
	for range 10 {
		ip = ip.Next()
	}
	return ip
}

// Forwarder returns the endpoint of the kubernetes Service, which is local to every node.
func (n Network) Forwarder() netip.AddrPort {
	return netip.AddrPortFrom(forwarderAddresses[family(n.Services[0].Addr())], ForwarderPort)
}
