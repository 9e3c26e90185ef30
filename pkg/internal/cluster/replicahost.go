package cluster

import (
	"fmt"
	"regexp"
	"strconv"
)

// ReplicaHost is a replica's stable DNS name, as a StatefulSet gives it:
// NAME-ORDINAL.SERVICE... Its zero value means a server that has no peers.
type ReplicaHost struct {
	prefix, suffix string
	Ordinal        int
}

var replicaHostPattern = regexp.MustCompile(`^([^.]+-)(0|[1-9][0-9]?)(\..+)?$`)

// ParseReplicaHost reads such a name.
func ParseReplicaHost(text string) (ReplicaHost, error) {
	host, err := ParseHost(text)
	parts := replicaHostPattern.FindStringSubmatch(host)
	if err != nil || parts == nil {
		return ReplicaHost{}, fmt.Errorf("found %q, want a DNS name like tenant-0.tenant-peers.default.svc", text)
	}
	ordinal, _ := strconv.Atoi(parts[2])
	return ReplicaHost{parts[1], parts[3], ordinal}, nil
}

// IsZero reports whether the server has no peers.
func (h ReplicaHost) IsZero() bool { return h.prefix == "" }

// Name returns the pod's name.
func (h ReplicaHost) Name() string { return h.prefix + strconv.Itoa(h.Ordinal) }

func (h ReplicaHost) String() string { return h.Name() + h.suffix }

// Sibling returns the name of another replica.
func (h ReplicaHost) Sibling(ordinal int) ReplicaHost {
	h.Ordinal = ordinal
	return h
}

// EtcdURL returns where the replica's etcd member serves the others.
func (h ReplicaHost) EtcdURL() string { return Endpoint{h.String(), EtcdPeerPort}.URL() }

// PeerEndpoint returns where the replica serves the others itself.
func (h ReplicaHost) PeerEndpoint() Endpoint { return Endpoint{h.String(), PeerPort} }

// The ports between replicas. Both need a certificate from etcd's CA.
const (
	EtcdPeerPort = 2380
	PeerPort     = 2381
)
