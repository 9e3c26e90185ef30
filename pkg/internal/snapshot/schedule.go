package snapshot

import (
	"context"
	"errors"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

const (
	// settleTime keeps a backup from competing with the start.
	settleTime = time.Minute
	// A backup that doesn't fit is costly to try; an upload that can't connect isn't.
	longestTakePause   = 30 * time.Minute
	longestUploadPause = 5 * time.Minute
)

// Schedule takes backups to disk, and copies them to S3 from there. So a slow
// or absent S3 holds up neither etcd nor the next backup.
type Schedule struct {
	Keeper
	Live Live
	// Remote is nil without S3.
	Remote *Bucket
	// Replica is empty for a server that has no peers.
	Replica string
	// Leading reports whether this replica is the one that takes backups.
	Leading func() bool
	Notes   Notes

	record record
	// latest is the last backup that this process took. An earlier one may be encrypted otherwise, or not at all.
	latest atomic.Pointer[Entry]
}

// Run works until ctx ends. Its failures show in Status, and stop nothing.
func (s *Schedule) Run(ctx context.Context) error {
	// Or a `snapshot save` to it before the first backup would make a file of that name. A failure shows with that backup.
	_ = os.Mkdir(s.Data.Snapshots(), 0o700)
	s.RemoveLeftovers()
	if s.Interval == 0 {
		<-ctx.Done()
		return nil
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		for s.record.share(ctx, s.Notes); lifecycle.Sleep(ctx, s.period()); {
			s.record.share(ctx, s.Notes)
		}
	})
	if !lifecycle.Sleep(ctx, min(s.Interval, settleTime)) {
		return nil
	}
	if s.Remote != nil {
		loops.Go(func() { s.repeat(ctx, "Copying a backup to S3", longestUploadPause, s.upload) })
	}
	s.repeat(ctx, "Taking a backup", longestTakePause, s.take)
	return nil
}

func (s *Schedule) period() time.Duration { return min(s.Interval/4, 5*time.Second) }

func (s *Schedule) repeat(ctx context.Context, what string, longestPause time.Duration, duty func(context.Context) error) {
	for pause := time.Duration(0); lifecycle.Sleep(ctx, pause); {
		var err error
		if s.Leading() {
			err = duty(ctx)
		}
		if err == nil || ctx.Err() != nil {
			pause = s.period()
			continue
		}
		if pause <= s.period() { // status shows the rest
			logging.Log().Error(errors.New(oneLine(err)), what+" failed; trying again")
		}
		pause = min(2*max(pause, s.period()), longestPause, s.Interval)
	}
}

func (s *Schedule) take(ctx context.Context) error {
	now := s.Status()
	// The backup that S3 lacks was taken by another replica, or before a restart.
	cantUpload := s.Remote != nil && s.latest.Load() == nil && (now.S3.Last == nil || now.S3.Problem != "" || now.Disk.Last != nil && now.S3.Last.Time.Before(now.Disk.Last.Time))
	if now.Disk.Last != nil && time.Since(now.Disk.Last.Time).Abs() < s.Interval && now.Disk.Problem == "" && !cantUpload {
		return nil
	}
	var entry Entry
	err := s.Live.Take(ctx, func(backup Backup) (err error) {
		entry, err = s.Keep(ctx, backup, Scheduled)
		return err
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // it was asked to stop
	}
	s.record.update(func(shared *sharedRecord) {
		if shared.Disk.Problem = oneLine(err); entry.name != "" {
			shared.Disk.Last = &status.Snapshot{Location: entry.Location, Replica: s.Replica, Time: entry.Time.UTC(), SizeBytes: entry.SizeBytes}
		}
	})
	if entry.name != "" {
		s.latest.Store(&entry)
		logging.Log().V(1).Info("Took a backup", "file", entry.Location, "bytes", entry.SizeBytes)
	}
	return err
}

func (s *Schedule) upload(ctx context.Context) error {
	entry, now := s.latest.Load(), s.Status()
	if entry == nil || now.Disk.Last == nil || now.Disk.Last.Location != entry.Location { // another replica has taken a newer one
		return nil
	}
	uploaded := &status.Snapshot{Location: s.Remote.Locate(entry.name), Time: entry.Time.UTC(), SizeBytes: entry.SizeBytes}
	var err error
	if now.S3.Last == nil || now.S3.Last.Location != uploaded.Location {
		err = s.copyToRemote(ctx, entry.name)
	} else if now.S3.Problem == "" {
		return nil
	}
	if err != nil {
		uploaded = now.S3.Last
	} else {
		err = retention{identityID: entry.identityID, scheduled: s.Count, space: math.MaxInt64}.prune(ctx, s.Remote, entry.name)
	}
	if ctx.Err() == nil {
		s.record.update(func(shared *sharedRecord) { shared.S3 = status.SnapshotPlace{Last: uploaded, Problem: oneLine(err)} })
	}
	return err
}

func (s *Schedule) copyToRemote(ctx context.Context, name string) error {
	file, err := s.folder().Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.Remote.Put(ctx, name, file)
}

// Status waits for nothing.
func (s *Schedule) Status() status.Snapshots {
	shared := s.record.read()
	snapshots := status.Snapshots{IntervalSeconds: int64(s.Interval.Seconds()), Disk: shared.Disk}
	if s.Remote != nil {
		if snapshots.S3 = &shared.S3; shared.S3.Last != nil && !strings.HasPrefix(shared.S3.Last.Location, s.Remote.Locate("")) {
			snapshots.S3.Last = nil // it is at a former URL
		}
	}
	return snapshots
}

func oneLine(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(err.Error(), "\n", ". ")
}
