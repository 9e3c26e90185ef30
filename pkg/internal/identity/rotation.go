package identity

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Kind is what a rotation replaces.
type Kind string

// The kinds, as the command line names them.
const (
	Certs             Kind = "certs"
	CA                Kind = "ca"
	EtcdCA            Kind = "etcd-ca"
	ServiceAccountKey Kind = "service-account-key"
	EncryptionKey     Kind = "encryption-key"
	AdminAccess       Kind = "admin"
)

// Phase is a stage of a rotation. Every replica runs with it before the next begins.
type Phase string

const (
	// Trust accepts the new key beside the old.
	Trust Phase = "trust"
	// Overlap gives programs that read a file only once the time to restart.
	Overlap Phase = "overlap"
	// Sign puts the new key to use.
	Sign Phase = "sign"
	// Replicate lets every replica store the rewritten Secrets, since any one may become the only survivor.
	Replicate Phase = "replicate"
	// Drop has no old key any more.
	Drop Phase = "drop"
)

var phases = map[Kind][]Phase{
	Certs:             {Sign},
	CA:                {Trust, Overlap, Sign, Drop},
	EtcdCA:            {Trust, Sign, Drop},
	ServiceAccountKey: {Trust, Sign, Overlap, Drop},
	EncryptionKey:     {Trust, Sign, Replicate, Drop},
	AdminAccess:       {Drop},
}

// Phases lists the kind's phases in order. An unknown kind has none.
func (k Kind) Phases() []Phase { return phases[k] }

// Rotation is one that has begun and not ended. It is saved together with the keys, so a crash can't part the two.
type Rotation struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind"`
	Phase Phase  `json:"phase"`
	// Since is when the phase began.
	Since time.Time `json:"since"`
	Options
	// Declared is the options that the chart last asked for, if the chart began it.
	Declared *Options `json:"declared,omitempty"`
	// Applied lists the ordinals of the replicas that run with this phase.
	Applied []int `json:"applied,omitempty"`
	Waiting Wait  `json:"waiting,omitzero"`
}

// Options are the user's choices for a rotation.
type Options struct {
	Overlap   time.Duration `json:"overlapNanoseconds,omitempty"`
	SkipNodes []string      `json:"skipNodes,omitempty"`
	SkipPods  bool          `json:"skipPods,omitempty"`
}

// Wait is what holds a rotation up.
type Wait struct {
	For string `json:"for"`
	// Until is the earliest that it can end, where that is known.
	Until time.Time `json:"until,omitzero"`
	Nodes []string  `json:"nodes,omitempty"`
}

// Step names one phase of one rotation.
func (r Rotation) Step() string { return r.ID + "/" + string(r.Phase) }

// Rotation returns the running one of that kind, or nil.
func (id *Identity) Rotation(kind Kind) *Rotation {
	if i := slices.IndexFunc(id.Rotations, func(r Rotation) bool { return r.Kind == kind }); i >= 0 {
		return &id.Rotations[i]
	}
	return nil
}

// keysOf returns the lists that a kind rotates. While it does, the new key is last in each.
func (id *Identity) keysOf(kind Kind) []*Keys {
	return map[Kind][]*Keys{
		CA:                {&id.ClusterCAs, &id.FrontProxyCAs},
		EtcdCA:            {&id.EtcdCAs},
		ServiceAccountKey: {&id.ServiceAccountKeys},
		EncryptionKey:     {&id.EncryptionKeys},
	}[kind]
}

// Begin starts a rotation in place of any running one of its kind. supplied, if not nil, is the new cluster CA.
func (id *Identity) Begin(rotationID string, kind Kind, supplied *Key, now time.Time) (*Rotation, error) {
	added, err := newKeys(kind, now)
	if err != nil {
		return nil, err
	}
	if supplied != nil {
		added[0] = *supplied
	}
	for i, keys := range id.keysOf(kind) {
		*keys = append(*keys, added[i])
	}
	if kind == AdminAccess {
		id.Admin = Admin{Group: newAdminGroup(), Revoked: append(id.Admin.Revoked, id.Admin.Group)}
	}
	id.end(kind)
	id.Rotations = append(id.Rotations, Rotation{ID: rotationID, Kind: kind, Phase: kind.Phases()[0], Since: now})
	return id.Rotation(kind), nil
}

// newKeys makes one for each list of keysOf.
func newKeys(kind Kind, now time.Time) ([]Key, error) {
	switch kind {
	case CA:
		cluster, clusterErr := newCA("nacelle-ca", now)
		frontProxy, frontProxyErr := newCA("nacelle-front-proxy-ca", now)
		return []Key{cluster, frontProxy}, errors.Join(clusterErr, frontProxyErr)
	case EtcdCA:
		key, err := newCA("nacelle-etcd-ca", now)
		return []Key{key}, err
	case ServiceAccountKey:
		key, err := newSigningKey(now)
		return []Key{key}, err
	case EncryptionKey:
		return []Key{newEncryptionKey(now)}, nil
	case Certs, AdminAccess:
		return nil, nil
	}
	return nil, fmt.Errorf("this Nacelle can't rotate %q", kind)
}

// Advance takes the running rotation of that kind to its next phase, or to its end.
func (id *Identity) Advance(kind Kind, now time.Time) {
	r := id.Rotation(kind)
	next := slices.Index(kind.Phases(), r.Phase) + 1
	if next == len(kind.Phases()) {
		id.end(kind)
		return
	}
	r.Phase, r.Since, r.Applied, r.Waiting = kind.Phases()[next], now, nil, Wait{}
	for _, keys := range id.keysOf(kind) {
		if r.Phase == Sign {
			for i := range *keys {
				(*keys)[i].Active = i == len(*keys)-1
			}
		}
		if r.Phase == Drop {
			*keys = Keys{keys.Active()}
		}
	}
}

func (id *Identity) end(kind Kind) {
	id.Rotations = slices.DeleteFunc(id.Rotations, func(r Rotation) bool { return r.Kind == kind })
}

// UserCA returns the CA that signs kubeconfigs. It is the new one from the
// start of an overlap, so that a kubeconfig handed out then outlasts the rotation.
func (id *Identity) UserCA() Key {
	if r := id.Rotation(CA); r != nil && r.Phase == Overlap {
		return id.ClusterCAs.Newest()
	}
	return id.ClusterCAs.Active()
}
