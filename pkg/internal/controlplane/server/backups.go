package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

var (
	backupTime = newDesc("nacelle_snapshot_last_timestamp_seconds",
		"When the newest scheduled backup on disk or in S3 was taken, or 0.", "place")
	backupFailing = newDesc("nacelle_snapshot_failing",
		"Whether the latest attempt to store a scheduled backup on disk or in S3 failed.", "place")
)

func (c *Config) backupWriter() backup.DiskWriter {
	return backup.DiskWriter{
		ScheduleConfig: c.Backups, Data: c.DataDir, Run: c.Run(), VolumeSize: c.Storage.VolumeSize, InPod: c.isReplica(),
	}
}

// newBackupSchedule returns a schedule that takes backups only while isLeader returns true. replicaName is empty for a single server.
func (c *core) newBackupSchedule(replicaName string, isLeader func() bool) *backup.Schedule {
	return &backup.Schedule{
		DiskWriter:  c.config.backupWriter(),
		Server:      backup.RunningServer{Data: c.config.DataDir, Run: c.config.Run(), OpenDatabase: c.etcd.OpenDatabase},
		Remote:      c.bucket,
		Replica:     replicaName,
		Leading:     isLeader,
		StatusStore: c.etcd,
	}
}

// backUpBeforeUpgrade takes a backup if another version wrote the data, before this version's etcd opens it.
// The backup is marked with that previous version, which can therefore restore it.
func (c *core) backUpBeforeUpgrade(ctx context.Context, id *identity.Identity, offline *etcd.OfflineData) error {
	cfg := &c.config
	previous, isUpgrade, err := c.plan.Upgrade()
	if err != nil {
		return err
	}
	if !isUpgrade || !cfg.Backups.BeforeUpgrade {
		return nil
	}
	database, err := offline.OpenDatabase(ctx)
	if err != nil {
		return upgradeBackupError(err)
	}
	defer database.Close()
	info, err := database.Stat()
	if err != nil {
		return err
	}
	content := backup.Cancellable(ctx, database)
	defer content.Close()

	// If the previous run's file is gone, as it is in a new pod, the backup records no flags.
	previousFlags, _ := rundir.ReadJSON[[]datadir.UpstreamFlag](cfg.Run(), rundir.UpstreamFlags)
	settings := cfg.Cluster.WithAPINames(cfg.SANs...)
	settings.Network = previous.Network
	header := backup.Header{
		Identity: id,
		Settings: settings,
		Manifest: backup.Manifest{TakenAt: time.Now(), UpstreamFlags: previousFlags, Versions: previous.Versions},
	}
	contents := backup.Contents{Header: header, Database: content, DatabaseSize: info.Size()}
	entry, err := cfg.backupWriter().Save(ctx, contents, backup.Upgrade)
	if entry.Location == "" { // once the backup is written, failing to delete expired ones must not stop the upgrade
		return upgradeBackupError(err)
	}
	logging.Log().Info("Took a backup before the upgrade", "file", entry.Location)
	return c.plan.RecordUpgrade(previous)
}

func upgradeBackupError(cause error) error {
	return fmt.Errorf("no backup could be taken before the upgrade, so the data is unchanged: %w; "+
		"to upgrade without one, set --snapshot-before-upgrade=false", cause)
}

// serveDatabase sends etcd's database to `nacelle snapshot save`, which reads the rest of a backup from the run directory.
// Only a holder of the identity may call it; see addAdminHandlers.
func (s *server) serveDatabase(w http.ResponseWriter, r *http.Request) {
	database, size, err := s.etcd.OpenDatabaseForDownload(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer database.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	if _, err := io.Copy(w, database); err != nil {
		backup.ReportCut(w, err)
	}
}

func (s *server) backupWarnings() []string {
	backups := s.wiring.backups.Status()
	if backups.IntervalSeconds == 0 {
		return nil
	}
	var warnings []string
	if backups.Disk.Problem != "" {
		warnings = append(warnings, "Scheduled backups fail: "+backups.Disk.Problem+".")
	}
	switch {
	case backups.S3 != nil && backups.S3.Problem != "":
		warnings = append(warnings, "Copying backups to S3 fails, and is retried: "+backups.S3.Problem+".")
	case backups.S3 == nil && backups.Disk.Last != nil && !s.config.DataDir.BackupsHaveOwnVolume():
		warnings = append(warnings, "Backups exist only on the data volume, and would be lost with it. "+
			"Set --snapshot-url (in the chart, backups.s3) to copy them to S3.")
	}
	return warnings
}

func (s *server) collectBackups(gauge gaugeFunc) {
	backups := s.wiring.backups.Status()
	if backups.IntervalSeconds == 0 {
		return
	}
	for name, destination := range map[string]*status.BackupDestination{"disk": &backups.Disk, "s3": backups.S3} {
		if destination == nil {
			continue
		}
		gauge(backupFailing, oneIf(destination.Problem != ""), name)
		var taken int64
		if destination.Last != nil {
			taken = destination.Last.Time.Unix()
		}
		gauge(backupTime, taken, name)
	}
}
