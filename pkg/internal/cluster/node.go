package cluster

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// ReadyCondition returns the node's Ready condition, or a zero one.
func ReadyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// NodeIPs returns the node's addresses, the internal ones first.
func NodeIPs(node *corev1.Node) []netip.Addr {
	var ips []netip.Addr
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, address := range node.Status.Addresses {
			if ip, err := netip.ParseAddr(address.Address); err == nil && address.Type == kind {
				ips = append(ips, ip.Unmap())
			}
		}
	}
	return ips
}

// PodRanges returns the ranges that the node's pods get their addresses from.
func PodRanges(node *corev1.Node) Ranges {
	var ranges Ranges
	for _, text := range node.Spec.PodCIDRs {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}
