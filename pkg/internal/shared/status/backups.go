package status

import (
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Backups is the status of the scheduled backups.
type Backups struct {
	// IntervalSeconds is the time between backups, or 0 if none are scheduled.
	IntervalSeconds int64             `json:"intervalSeconds"`
	Disk            BackupDestination `json:"disk"`
	// S3 is nil unless backups are copied to S3.
	S3 *BackupDestination `json:"s3,omitempty"`
	// Verification is zero if none is scheduled and none has run.
	Verification Verification `json:"verification,omitzero"`
}

// Verification is the status of the scheduled verification of backups, which starts a copy of one and reads every object.
type Verification struct {
	// IntervalSeconds is the time between verifications, or 0 if none are scheduled.
	IntervalSeconds int64 `json:"intervalSeconds,omitempty"`
	// Last is when a backup last passed.
	Last time.Time `json:"last,omitzero"`
	// Problem says why the latest attempt failed.
	Problem string `json:"problem,omitempty"`
	// Overdue means that verifications have been scheduled for two intervals, and none has passed in that time.
	Overdue bool `json:"overdue,omitempty"`
}

// BackupDestination is the status of one destination for backups.
type BackupDestination struct {
	Last *Backup `json:"last,omitempty"`
	// Problem says why the latest attempt failed.
	Problem string `json:"problem,omitempty"`
}

// Backup describes one backup.
type Backup struct {
	Location string `json:"location"`
	// Replica names the replica whose volume holds the backup.
	Replica   string    `json:"replica,omitempty"`
	Time      time.Time `json:"time"`
	SizeBytes int64     `json:"sizeBytes"`
}

func (b Backups) print(out io.Writer, now time.Time) {
	// The label uses the commands' word for a backup, and scripts match on it.
	fmt.Fprintf(out, "Last snapshot: %s\n", b.Disk.text(now, ifElse(b.IntervalSeconds == 0, "none is scheduled", "none yet")))
	if b.S3 != nil {
		fmt.Fprintf(out, "Last snapshot in S3: %s\n", b.S3.text(now, "none yet"))
	}
	if last := b.Verification.Last; !last.IsZero() {
		fmt.Fprintf(out, "Last verification: passed %s ago\n", duration.HumanDuration(max(now.Sub(last), 0)))
	} else if b.Verification != (Verification{}) {
		fmt.Fprintln(out, "Last verification: none has passed yet")
	}
}

func (d BackupDestination) text(now time.Time, none string) string {
	if d.Last == nil {
		return none
	}
	text := duration.HumanDuration(max(now.Sub(d.Last.Time), 0)) + " ago, " + d.Last.Location
	if d.Last.Replica != "" {
		text += " on " + d.Last.Replica
	}
	return text
}
