// Package identity is a cluster's one record of CAs and keys.
package identity

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// formatVersion counts changes that an older Nacelle would misread.
const formatVersion = 1

// Identity is made once, and must last as long as the cluster's data.
type Identity struct {
	Format int `json:"format"`
	// ID is what the data remembers of its identity.
	ID string `json:"id"`
	// Generation grows with each save, for compare-and-swap.
	Generation int64 `json:"generation"`
	// Founded says that etcd has committed data under this identity.
	Founded  bool     `json:"founded"`
	Recovery Recovery `json:"recovery,omitzero"`

	ClusterCAs         Keys  `json:"clusterCAs"`
	FrontProxyCAs      Keys  `json:"frontProxyCAs"`
	EtcdCAs            Keys  `json:"etcdCAs"`
	ServiceAccountKeys Keys  `json:"serviceAccountKeys"`
	EncryptionKeys     Keys  `json:"encryptionKeys"`
	Admin              Admin `json:"admin"`

	// SnapshotKey is an age key that opens the cluster's backups. It is never rotated, as they would be lost.
	SnapshotKey string `json:"snapshotKey,omitempty"`
	// RestoredFrom lists the backups that the chart has restored, so that none is restored twice.
	RestoredFrom []string `json:"restoredFrom,omitempty"`

	// Imported is nil unless the cluster was taken over from kubeadm.
	Imported *Imported `json:"imported,omitempty"`

	Rotations []Rotation `json:"rotations,omitempty"`
	// Requested is, for each kind of rotation, the highest count in the chart's values that has been acted on.
	Requested map[Kind]int `json:"requested,omitempty"`
}

// Recovery is the last time that one replica's data was made the whole cluster.
type Recovery struct {
	// Epoch counts recoveries. Data from an earlier one must not run again.
	Epoch int64 `json:"epoch"`
	// Survivor is that replica's ordinal.
	Survivor int `json:"survivor"`
}

// Nobody is the survivor of a restore or a move: every replica gives up the data that it had before.
const Nobody = -1

// Imported marks a cluster that has a pod network, kube-proxy and DNS of its own. It is
// here, and not among the settings, so that no restore can turn Nacelle's on by oversight.
type Imported struct {
	// Issuers are those of the service accounts' tokens, if they aren't the default. The first signs.
	Issuers []string `json:"issuers,omitempty"`
}

// KeptIssuers returns the Issuers of an imported cluster. id may be nil.
func (id *Identity) KeptIssuers() []string {
	if id == nil || id.Imported == nil {
		return nil
	}
	return id.Imported.Issuers
}

// Admin is the human administrator. Its rights come from one RBAC binding of its group.
type Admin struct {
	Group string `json:"group"`
	// Granted says that the binding was made. It is never made twice, so deleting it revokes for good.
	Granted bool `json:"granted"`
	// Revoked are the groups of earlier admins. The API refuses them, whatever RBAC says.
	Revoked []string `json:"revoked,omitempty"`
}

// New makes an identity with one active key of each kind.
func New(now time.Time) (*Identity, error) {
	id := &Identity{Format: formatVersion, ID: randomName(16), Admin: Admin{Group: newAdminGroup()}}
	for _, kind := range []Kind{CA, EtcdCA, ServiceAccountKey, EncryptionKey} {
		made, err := newKeys(kind, now)
		if err != nil {
			return nil, err
		}
		for i, keys := range id.keysOf(kind) {
			*keys = made[i].Alone()
		}
	}
	_, err := id.EnsureSnapshotKey()
	return id, err
}

func newAdminGroup() string { return "nacelle:admins:" + randomName(8) }

func randomName(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Encode returns the stored form.
func (id *Identity) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(id, "", "  ")
	return append(data, '\n'), err
}

// Decode reads the stored form, and checks every key in it.
func Decode(data []byte) (*Identity, error) {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("it is damaged (%w); restore it from a backup", err)
	}
	if header.Format > formatVersion {
		return nil, fmt.Errorf("it has format %d, and this Nacelle reads up to %d; run the newer Nacelle that wrote it", header.Format, formatVersion)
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

// RedateCAs gives new dates to each CA of our making that isn't valid now, as
// after a first start with a wrong clock. It reports whether there was one.
func (id *Identity) RedateCAs(now time.Time) (changed bool, err error) {
	for _, keys := range []Keys{id.ClusterCAs, id.FrontProxyCAs, id.EtcdCAs} {
		for i := range keys {
			ca, err := keys[i].CA()
			if err != nil {
				return false, err
			}
			if pki.ValidAt(ca.Cert, now) || keys[i].Supplied || !pki.IsSelfSigned(ca.Cert) {
				continue
			}
			if ca, err = ca.Redated(now); err != nil {
				return false, err
			}
			keys[i].Certificate, changed = string(pki.EncodeCerts(ca.Cert)), true
		}
	}
	return changed, nil
}
