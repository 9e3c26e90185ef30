// Package podnet is the default pod network: a bridge on each node, VXLAN
// between nodes, and NAT to everywhere else. It also routes pods' connections
// to the API into the agent's forwarder.
//
// A node's VXLAN address follows from its name, and its routes from its Node
// object. So unlike flannel it needs no right to change Nodes.
package podnet
