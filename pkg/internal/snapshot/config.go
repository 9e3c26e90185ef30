package snapshot

import (
	"errors"
	"time"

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

// ScheduleConfig is the settings of the backups that a server takes by itself.
type ScheduleConfig struct {
	SaveConfig
	Interval      time.Duration
	Count         int
	Space         int64
	URL           S3URL
	BeforeUpgrade bool
}

// Declare ties the settings to set.
func (c *ScheduleConfig) Declare(set *config.Set) {
	config.Value(set, &c.Interval, "snapshot-interval", "6h", "`duration` between backups; 0 takes none", parseInterval)
	config.Value(set, &c.Count, "snapshot-keep", "28", "`number` of scheduled backups to keep, on disk and in S3", config.Integer(1, 10_000))
	config.Value(set, &c.Space, "snapshot-space", "", "largest total `size` of the backups on disk (default: a quarter of the volume)", config.Size("1Ki"))
	config.Bool(set, &c.BeforeUpgrade, "snapshot-before-upgrade", true, "take a backup before a new version first touches the data")
	DeclareURL(set, &c.URL)
	c.SaveConfig.Declare(set)
}

// DeclareURL declares where scheduled backups are copied to.
func DeclareURL(set *config.Set, prefix *S3URL) {
	config.Value(set, prefix, "snapshot-url", "", "`s3://BUCKET/PREFIX` to copy scheduled backups to", ParseS3URL)
}

func parseInterval(text string) (time.Duration, error) {
	if interval, err := config.Duration(0)(text); err != nil || interval == 0 {
		return 0, err
	}
	return config.Duration(time.Second)(text) // the names of backups count seconds
}

// Bucket returns nil if no URL is set. It fails if the settings don't go together.
func (c ScheduleConfig) Bucket(inPod bool) (*Bucket, error) {
	switch {
	case c.URL.Bucket == "":
		return nil, nil
	case !inPod && len(c.Recipients) == 0 && !c.S3Unencrypted:
		return nil, ErrUnencrypted
	}
	return c.S3.Bucket(c.URL)
}
