package snapshot

import (
	"errors"

	"filippo.io/age"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
)

// ErrUnencrypted refuses to send a backup to S3 in the clear by oversight.
var ErrUnencrypted = errors.New("a backup holds the cluster's keys, so one in S3 must be encrypted\nSet --snapshot-recipient, or allow it with --s3-unencrypted")

// SaveConfig is the settings that the schedule and `nacelle snapshot save` share.
type SaveConfig struct {
	Recipients    []age.Recipient
	S3            S3Config
	S3Unencrypted bool
}

// Declare ties the settings to set.
func (c *SaveConfig) Declare(set *config.Set) {
	config.List(set, &c.Recipients, "snapshot-recipient", "public `keys` of age to encrypt backups to", ParseRecipient)
	c.S3.Declare(set)
	config.Bool(set, &c.S3Unencrypted, "s3-unencrypted", false, "let a backup, with the cluster's keys, go to S3 unencrypted")
}
