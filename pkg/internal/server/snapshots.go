package server

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

var (
	snapshotTime    = prometheus.NewDesc("nacelle_snapshot_last_timestamp_seconds", "When the newest scheduled backup in a place was taken, or 0.", []string{"place"}, nil)
	snapshotFailing = prometheus.NewDesc("nacelle_snapshot_failing", "Whether the latest attempt to put a scheduled backup in a place failed.", []string{"place"}, nil)
)

func (c *Config) snapshotKeeper() snapshot.Keeper {
	return snapshot.Keeper{ScheduleConfig: c.Snapshots, Data: c.DataDir, VolumeSize: c.Storage.VolumeSize, InPod: !c.ReplicaHost.IsZero()}
}

// newSchedule has the replica that runs the controllers take the backups.
func (c *Config) newSchedule(member *etcd.Member) (*snapshot.Schedule, error) {
	schedule := &snapshot.Schedule{
		Keeper: c.snapshotKeeper(), Notes: member, Leading: func() bool { return true },
		Live: snapshot.Live{Data: c.DataDir, Run: c.Run(), OpenDatabase: member.OpenDatabase},
	}
	if schedule.InPod {
		schedule.Replica = c.ReplicaHost.Name()
		schedule.Leading = func() bool {
			role, _ := c.Run().Read(rundir.RoleFile)
			return string(role) == rundir.Leading
		}
	}
	var err error
	schedule.Remote, err = c.Snapshots.Bucket(schedule.InPod)
	return schedule, err
}

// snapshotBeforeUpgrade copies the database while no etcd has it open. The backup
// is the former version's, which can restore it.
func (s *server) snapshotBeforeUpgrade(ctx context.Context, id *identity.Identity) error {
	cfg := &s.config
	from, isUpgrade, err := s.plan.Upgrade()
	if err != nil || !isUpgrade || !cfg.Snapshots.BeforeUpgrade {
		return err
	}
	database, err := os.Open(etcd.DatabaseFile(cfg.DataDir.Etcd()))
	if err != nil {
		return err
	}
	defer database.Close()
	info, err := database.Stat()
	if err != nil {
		return err
	}
	content := snapshot.Cancellable(ctx, database)
	defer content.Close()
	backup := snapshot.Backup{Database: content, DatabaseSize: info.Size(), Header: snapshot.Header{
		Manifest: snapshot.Manifest{TakenAt: time.Now(), NacelleVersion: from.NacelleVersion, KubernetesVersion: from.KubernetesVersion},
		Identity: id, Settings: cfg.Cluster.WithAPINames(cfg.SANs...),
	}}
	backup.Settings.Network = from.Network
	entry, err := cfg.snapshotKeeper().Keep(ctx, backup, snapshot.Upgrade)
	if entry.Location == "" {
		return fmt.Errorf("no backup could be taken before the upgrade, so the data is unchanged: %w; or go on without one, by --snapshot-before-upgrade=false", err)
	}
	logging.Log().Info("Took a backup before the upgrade", "file", entry.Location)
	return s.plan.RecordUpgrade(from)
}

func (s *server) snapshotWarnings() (warnings []string) {
	snapshots := s.snapshots.Status()
	if snapshots.IntervalSeconds == 0 {
		return nil
	}
	if snapshots.Disk.Problem != "" {
		warnings = append(warnings, "Scheduled backups fail: "+snapshots.Disk.Problem+".")
	}
	switch {
	case snapshots.S3 != nil && snapshots.S3.Problem != "":
		warnings = append(warnings, "Copying backups to S3 fails, and is retried: "+snapshots.S3.Problem+".")
	case snapshots.S3 == nil && snapshots.Disk.Last != nil && !s.config.DataDir.SnapshotsAreApart():
		warnings = append(warnings, "Backups exist only on the data volume, and would be lost with it. Set --snapshot-url (in the chart, backups.s3) to copy them to S3.")
	}
	return warnings
}

func (s *server) collectSnapshots(gauge gaugeFunc) {
	snapshots := s.snapshots.Status()
	for name, place := range map[string]*status.SnapshotPlace{"disk": &snapshots.Disk, "s3": snapshots.S3} {
		if place == nil || snapshots.IntervalSeconds == 0 {
			continue
		}
		gauge(snapshotFailing, int64(min(len(place.Problem), 1)), name)
		var taken int64
		if place.Last != nil {
			taken = place.Last.Time.Unix()
		}
		gauge(snapshotTime, taken, name)
	}
}
