// Package backupconfig declares and validates the settings of backups. The server and the `nacelle snapshot` commands
// use the settings, and the operator validates them before it replaces a pod.
package backupconfig

import (
	"errors"
	"time"

	"filippo.io/age"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
)

// ErrUnencrypted means that a backup would be sent to S3 unencrypted, and the user hasn't allowed that.
var ErrUnencrypted = errors.New("a backup holds the cluster's keys, so one in S3 must be encrypted\n" +
	"Set --snapshot-recipient, or allow it with --s3-unencrypted")

// SaveConfig holds the settings that scheduled backups and `nacelle snapshot save` share.
type SaveConfig struct {
	Recipients    []age.Recipient
	S3            S3Config
	S3Unencrypted bool
}

// Declare adds the settings to set.
func (c *SaveConfig) Declare(set *config.Set) {
	config.List(set, &c.Recipients, "snapshot-recipient", "age public `keys` to encrypt backups to", ParseRecipient)
	c.S3.Declare(set)
	config.Bool(set, &c.S3Unencrypted, "s3-unencrypted", false,
		"allow unencrypted backups in S3, although they hold the cluster's keys")
}

// ScheduleConfig holds the settings of the backups that a server takes automatically.
type ScheduleConfig struct {
	SaveConfig
	Interval      time.Duration
	Count         int
	Space         int64
	URL           S3URL
	BeforeUpgrade bool

	// VerifyInterval is how often the user's timer verifies a backup. In a pod, the sidecar has that from the chart instead.
	VerifyInterval time.Duration
	// AllowRemote lets the cluster's admin take a backup through the API.
	AllowRemote bool
}

// Declare adds the settings to set.
func (c *ScheduleConfig) Declare(set *config.Set) {
	config.Value(set, &c.Interval, "snapshot-interval", "6h", "`duration` between backups; 0 takes none", parseInterval)
	config.Value(set, &c.VerifyInterval, "snapshot-verify-interval", "",
		"`duration` between your runs of \"nacelle snapshot verify --scheduled\"; the status warns if none passes for twice as long",
		parseInterval)
	config.Value(set, &c.Count, "snapshot-keep", "28",
		"`number` of scheduled backups to keep, on disk and in S3", config.Integer(1, 10_000))
	config.Value(set, &c.Space, "snapshot-space", "",
		"largest total `size` of the backups on disk (default: a quarter of the volume)", config.Size("1Ki"))
	config.Bool(set, &c.BeforeUpgrade, "snapshot-before-upgrade", true, "take a backup before a new version first opens the data")
	config.Bool(set, &c.AllowRemote, "snapshot-allow-remote", false,
		"let the cluster's admin save a backup with --kubeconfig, which gives the admin the cluster's CAs and keys")
	DeclareURL(set, &c.URL)
	c.SaveConfig.Declare(set)
}

// DeclareURL adds --snapshot-url to set, which says where scheduled backups are copied to.
func DeclareURL(set *config.Set, prefix *S3URL) {
	config.Value(set, prefix, "snapshot-url", "", "`s3://BUCKET/PREFIX` to copy scheduled backups to", ParseS3URL)
}

func parseInterval(text string) (time.Duration, error) {
	if interval, err := config.Duration(0)(text); err != nil || interval == 0 {
		return 0, err
	}
	return config.Duration(time.Second)(text) // the time in a backup's name has a resolution of one second
}

// Check validates the settings for copying backups to S3, if a bucket is set. It fails if the S3 endpoint is unusable, or
// if the copies would be unencrypted and the user hasn't allowed that. In a pod no recipient is needed, because every
// backup is encrypted to the cluster's own key.
func (c ScheduleConfig) Check(inPod bool) error {
	switch {
	case c.URL.Bucket == "":
		return nil
	case !inPod && len(c.Recipients) == 0 && !c.S3Unencrypted:
		return ErrUnencrypted
	}
	_, err := c.S3.NewClient(c.URL, nil, nil)
	return err
}

// ParseRecipient parses an age public key. Its error doesn't repeat the text, in case that is a private key.
func ParseRecipient(text string) (age.Recipient, error) {
	recipient, err := age.ParseX25519Recipient(text)
	if err != nil {
		return nil, errors.New("want an X25519 public key, age1 and 58 more characters, as `age-keygen -y` prints it")
	}
	return recipient, nil
}
