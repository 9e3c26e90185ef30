// Package identity defines the identity: the single record that holds a cluster's CAs and keys, and the state of their
// rotations. It is stored in a file or in a Secret. The sidecar creates and updates it, backups contain it, and the
// operator reads it and copies it during a tenant move.
package identity

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// formatVersion is the version of the stored format. Raise it for any change that an older Nacelle would misread.
const formatVersion = 1

// SecretKey is the key under which a Secret holds the identity.
const SecretKey = "identity.json"

// Identity holds a cluster's CAs and keys. It is created once, and must be kept for as long as the cluster's data.
type Identity struct {
	Format int `json:"format"`
	// ID is a random name for this identity. The data directory records it, so that data is never used with the wrong
	// identity. See also HasNetworkPolicyByDefault.
	ID string `json:"id"`
	// Generation increases with each save. Stores use it for compare-and-swap.
	Generation int64 `json:"generation"`
	// Initialized is true once etcd has committed data under this identity.
	Initialized bool     `json:"founded"`
	Recovery    Recovery `json:"recovery,omitzero"`

	ClusterCAs         Keys  `json:"clusterCAs"`
	FrontProxyCAs      Keys  `json:"frontProxyCAs"`
	EtcdCAs            Keys  `json:"etcdCAs"`
	ServiceAccountKeys Keys  `json:"serviceAccountKeys"`
	EncryptionKeys     Keys  `json:"encryptionKeys"`
	Admin              Admin `json:"admin"`

	// BackupKey is the age private key that decrypts the cluster's backups. It is never rotated, because existing
	// backups would become unreadable.
	BackupKey string `json:"snapshotKey,omitempty"`
	// RestoredFrom lists the backups that the chart has restored, so that none is restored twice.
	RestoredFrom []string `json:"restoredFrom,omitempty"`

	// KubernetesVersion repeats the minor version that the data directories remember, for a replica that has no data yet.
	// It is zero if the served version follows the binary.
	KubernetesVersion cluster.Minor `json:"kubernetesVersion,omitzero"`

	// Imported is nil unless the cluster was imported from kubeadm.
	Imported *Imported `json:"imported,omitempty"`

	// Rotations lists the rotations in progress, at most one of each kind.
	Rotations []Rotation `json:"rotations,omitempty"`
	// HandledCounters holds, for each kind of rotation, the highest counter in the chart's values that has already been
	// handled. A higher counter starts a new rotation.
	HandledCounters map[Kind]int `json:"requested,omitempty"`
}

// Recovery describes the latest recovery, in which the etcd cluster was rebuilt from the data of one replica.
type Recovery struct {
	// Epoch counts the recoveries. A replica must not start with data from an earlier epoch.
	Epoch int64 `json:"epoch"`
	// Survivor is the ordinal of the replica whose data was kept.
	Survivor int `json:"survivor"`
}

// NoSurvivor is the value of Recovery.Survivor after a restore or a tenant move, when every replica discards its earlier
// data.
const NoSurvivor = -1

// Imported holds the settings of a cluster that was imported from kubeadm. Such a cluster has its own pod network,
// kube-proxy and DNS. This is part of the identity instead of the settings, so that a restore can't turn on Nacelle's
// own add-ons by accident.
type Imported struct {
	// Issuers lists the issuers of service-account tokens, if they differ from the default. New tokens use the first.
	Issuers []string `json:"issuers,omitempty"`
	// NodeRangeFlags holds, by name, the controller-manager flags that decide whether nodes get pod ranges, and of
	// which size.
	NodeRangeFlags map[string]string `json:"nodeRangeFlags,omitempty"`
	// NodesInPodRange is true if nodes had addresses inside the pod range, as Calico allows. Any node may then have
	// such an address.
	NodesInPodRange bool `json:"nodesInPodRange,omitempty"`
}

// ImportedIssuers returns the service-account issuers of an imported cluster, and nil for any other. id may be nil.
func (id *Identity) ImportedIssuers() []string {
	if id == nil || id.Imported == nil {
		return nil
	}
	return id.Imported.Issuers
}

// ImportedManagerArgs returns the controller-manager flags of an imported cluster sorted by name, and nil for any other. id
// may be nil.
func (id *Identity) ImportedManagerArgs() []config.Arg {
	if id == nil || id.Imported == nil {
		return nil
	}
	var args []config.Arg
	for _, name := range slices.Sorted(maps.Keys(id.Imported.NodeRangeFlags)) {
		args = append(args, config.Arg{Name: name, Value: id.Imported.NodeRangeFlags[name]})
	}
	return args
}

// Admin describes the administrator's credential. All its permissions come from one RBAC binding for its group.
type Admin struct {
	Group string `json:"group"`
	// Granted is true once the binding has been created. It is never created again, so deleting it revokes access
	// permanently.
	Granted bool `json:"granted"`
	// Revoked lists the groups of earlier admin credentials. The API server refuses them, even if RBAC would allow
	// them.
	Revoked []string `json:"revoked,omitempty"`
}

// New makes an identity with one active key of each kind.
func New(now time.Time) (*Identity, error) {
	id := &Identity{Format: formatVersion, ID: randomName(16), Admin: Admin{Group: newAdminGroup()}}
	for _, kind := range []Kind{CA, EtcdCA, ServiceAccountKey, EncryptionKey} {
		generated, err := newKeys(kind, now)
		if err != nil {
			return nil, err
		}
		for i, keys := range id.keysOf(kind) {
			*keys = generated[i].AsOnlyKey()
		}
	}
	_, err := id.EnsureBackupKey()
	return id, err
}

func newAdminGroup() string { return cluster.AdminGroupPrefix + randomName(8) }

func randomName(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Encode returns the identity as JSON, the form in which it is stored.
func (id *Identity) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(id, "", "  ")
	return append(data, '\n'), err
}

// Decode parses the output of Encode, and checks every key in it. Callers prefix the error with the identity's
// location.
func Decode(data []byte) (*Identity, error) {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("it is damaged (%w); restore it from a backup", err)
	}
	if header.Format > formatVersion {
		return nil, fmt.Errorf("it has format %d, and this Nacelle reads up to %d; run the newer Nacelle that wrote it",
			header.Format, formatVersion)
	}
	id := &Identity{}
	err := json.Unmarshal(data, id)
	if err == nil {
		err = id.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged (%w); restore it from a backup", err)
	}
	return id, nil
}

func (id *Identity) validate() error {
	if id.Format < 1 || id.ID == "" || id.Admin.Group == "" {
		return errors.New("its format, id or admin group is missing")
	}
	for _, list := range []struct {
		name  string
		keys  Keys
		check func(Key) error
	}{
		{"clusterCAs", id.ClusterCAs, checkCA},
		{"frontProxyCAs", id.FrontProxyCAs, checkCA},
		{"etcdCAs", id.EtcdCAs, checkCA},
		{"serviceAccountKeys", id.ServiceAccountKeys, checkSigningKey},
		{"encryptionKeys", id.EncryptionKeys, checkEncryptionKey},
	} {
		if err := list.keys.validate(list.check); err != nil {
			return fmt.Errorf("%s: %w", list.name, err)
		}
	}
	return nil
}

// FixCAValidity gives a new validity period to each CA that Nacelle generated and that is not valid now. That happens if
// the clock was wrong during bootstrapping. It reports whether it changed any CA.
func (id *Identity) FixCAValidity(now time.Time) (changed bool, err error) {
	for _, keys := range []Keys{id.ClusterCAs, id.FrontProxyCAs, id.EtcdCAs} {
		for i := range keys {
			ca, err := keys[i].CA()
			if err != nil {
				return false, err
			}
			if pki.ValidAt(ca.Cert, now) || keys[i].Supplied || !pki.IsSelfSigned(ca.Cert) {
				continue
			}
			ca, err = ca.WithNewValidity(now)
			if err != nil {
				return false, err
			}
			keys[i].Certificate, changed = string(pki.EncodeCerts(ca.Cert)), true
		}
	}
	return changed, nil
}
