package identity

import "filippo.io/age"

// EnsureSnapshotKey makes the SnapshotKey if there is none, and reports whether it did.
func (id *Identity) EnsureSnapshotKey() (made bool, err error) {
	if id.SnapshotKey != "" {
		return false, nil
	}
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return false, err
	}
	id.SnapshotKey = key.String()
	return true, nil
}
