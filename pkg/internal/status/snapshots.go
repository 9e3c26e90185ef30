package status

import (
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Snapshots is how the scheduled backups fare.
type Snapshots struct {
	// IntervalSeconds is 0 if none are taken.
	IntervalSeconds int64         `json:"intervalSeconds"`
	Disk            SnapshotPlace `json:"disk"`
	// S3 is nil unless backups are copied there.
	S3 *SnapshotPlace `json:"s3,omitempty"`
}

// SnapshotPlace is the state of one place that backups go to.
type SnapshotPlace struct {
	Last *Snapshot `json:"last,omitempty"`
	// Problem says why the latest attempt failed.
	Problem string `json:"problem,omitempty"`
}

// Snapshot is one backup.
type Snapshot struct {
	Location string `json:"location"`
	// Replica is the one on whose volume it is.
	Replica   string    `json:"replica,omitempty"`
	Time      time.Time `json:"time"`
	SizeBytes int64     `json:"sizeBytes"`
}

func (s Snapshots) print(out io.Writer, now time.Time) {
	fmt.Fprintf(out, "Last snapshot: %s\n", s.Disk.text(now, either(s.IntervalSeconds == 0, "none is scheduled", "none yet")))
	if s.S3 != nil {
		fmt.Fprintf(out, "Last snapshot in S3: %s\n", s.S3.text(now, "none yet"))
	}
}

func (p SnapshotPlace) text(now time.Time, none string) string {
	if p.Last == nil {
		return none
	}
	return duration.HumanDuration(max(now.Sub(p.Last.Time), 0)) + " ago, " + p.Last.Location + either(p.Last.Replica == "", "", " on "+p.Last.Replica)
}
