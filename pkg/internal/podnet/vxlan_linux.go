package podnet

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	vxlanName = "nacelle-vxlan"
	vxlanID   = 1
	vxlanPort = 8472
	// Outer IP, UDP, VXLAN and inner Ethernet headers.
	overheadIPv4, overheadIPv6 = 50, 70
)

// mac is a locally administered address that every node can work out for every other.
func (m member) mac() net.HardwareAddr {
	sum := sha256.Sum256([]byte(m.name))
	return append(net.HardwareAddr{0x02}, sum[:5]...)
}

// ensureVXLAN makes the device, on the interface that has the node's first address.
func ensureVXLAN(self member) (netlink.Link, error) {
	underlay, err := linkWith(self.ips[0])
	if err != nil {
		return nil, err
	}
	overhead := overheadIPv4
	if self.ips[0].Is6() {
		overhead = overheadIPv6
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.HardwareAddr = vxlanName, underlay.Attrs().MTU-overhead, self.mac()
	want := &netlink.Vxlan{LinkAttrs: attrs, VxlanId: vxlanID, Port: vxlanPort, SrcAddr: self.ips[0].AsSlice()}

	found, _ := netlink.LinkByName(vxlanName)
	device, ok := found.(*netlink.Vxlan)
	if !ok || !device.SrcAddr.Equal(want.SrcAddr) || device.MTU != want.MTU || !bytes.Equal(device.HardwareAddr, want.HardwareAddr) {
		if err := deleteLink(vxlanName); err != nil {
			return nil, err
		}
		if err := netlink.LinkAdd(want); err != nil {
			return nil, fmt.Errorf("making %s (is UDP port %d taken by another pod network?): %w", vxlanName, vxlanPort, err)
		}
		device = want
	}
	if err := netlink.LinkSetUp(device); err != nil {
		return nil, err
	}
	return device, setOwnAddresses(device, self)
}

// setOwnAddresses gives the device the first address of each of the node's
// ranges, which no pod gets. The node's own traffic to remote pods comes from it.
func setOwnAddresses(device netlink.Link, self member) error {
	existing, err := netlink.AddrList(device, netlink.FAMILY_ALL)
	problems := []error{err}
	for _, address := range existing {
		ip := toAddr(address.IP)
		if !ip.IsLinkLocalUnicast() && !slices.ContainsFunc(self.pods, func(pods netip.Prefix) bool { return pods.Addr() == ip }) {
			problems = append(problems, netlink.AddrDel(device, &address))
		}
	}
	for _, pods := range self.pods {
		problems = append(problems, netlink.AddrReplace(device, &netlink.Addr{IPNet: hostNet(pods.Addr()), Flags: unix.IFA_F_NODAD}))
	}
	return errors.Join(problems...)
}

// syncPeers leads each peer's range to its first address, that to its MAC, and that to its node address.
func syncPeers(device netlink.Link, self member, peers []member) error {
	index := device.Attrs().Index
	remotes := map[string]netip.Addr{} // by MAC
	gateways := map[netip.Addr]netip.Prefix{}
	var problems []error
	for _, peer := range peers {
		i := slices.IndexFunc(peer.ips, func(ip netip.Addr) bool { return ip.Is4() == self.ips[0].Is4() })
		// A peer with our own address sits behind another NAT.
		if i < 0 || peer.ips[i] == self.ips[0] || !peer.ips[i].IsGlobalUnicast() {
			continue
		}
		remotes[peer.mac().String()] = peer.ips[i]
		problems = append(problems, netlink.NeighSet(&netlink.Neigh{
			LinkIndex: index, Family: unix.AF_BRIDGE, Flags: netlink.NTF_SELF, State: netlink.NUD_PERMANENT, HardwareAddr: peer.mac(), IP: peer.ips[i].AsSlice(),
		}))
		for _, pods := range peer.pods {
			if slices.ContainsFunc(self.pods, pods.Overlaps) {
				continue
			}
			gateways[pods.Addr()] = pods
			gateway := net.IP(pods.Addr().AsSlice())
			problems = append(problems,
				netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: gateway, HardwareAddr: peer.mac()}),
				netlink.RouteReplace(&netlink.Route{LinkIndex: index, Dst: toIPNet(pods), Gw: gateway, Flags: int(netlink.FLAG_ONLINK)}))
		}
	}
	return errors.Join(append(problems, prune(device, remotes, gateways))...)
}

// prune removes what led to nodes that are gone.
func prune(device netlink.Link, remotes map[string]netip.Addr, gateways map[netip.Addr]netip.Prefix) error {
	routes, routesErr := netlink.RouteList(device, netlink.FAMILY_ALL)
	neighbours, neighboursErr := netlink.NeighList(device.Attrs().Index, netlink.FAMILY_ALL)
	forwarding, forwardingErr := netlink.NeighList(device.Attrs().Index, unix.AF_BRIDGE)
	problems := []error{routesErr, neighboursErr, forwardingErr}
	for _, route := range routes {
		if route.Gw != nil && route.Dst.String() != gateways[toAddr(route.Gw)].String() {
			problems = append(problems, netlink.RouteDel(&route))
		}
	}
	for _, neighbour := range neighbours {
		if _, wanted := gateways[toAddr(neighbour.IP)]; !wanted && neighbour.State == netlink.NUD_PERMANENT {
			problems = append(problems, netlink.NeighDel(&neighbour))
		}
	}
	for _, entry := range forwarding {
		if entry.IP != nil && remotes[entry.HardwareAddr.String()] != toAddr(entry.IP) {
			problems = append(problems, netlink.NeighDel(&entry))
		}
	}
	return errors.Join(problems...)
}
