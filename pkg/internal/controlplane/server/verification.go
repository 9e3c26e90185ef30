package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// The server doesn't verify its backups itself, because that takes the memory of a second API server. A CronJob or a timer does, and
// tells the server of each attempt.

const (
	// attemptDeadline is how long an attempt may run before it counts as failed. The chart's CronJob has the same.
	attemptDeadline   = time.Hour
	unfinishedAttempt = "the attempt did not finish; it may have run out of memory"
)

var (
	verifiedTime = newDesc("nacelle_snapshot_verified_timestamp_seconds", "When a scheduled backup last passed its verification, or 0.")
	verifyFailed = newDesc("nacelle_snapshot_verification_failing", "Whether the latest verification of a scheduled backup failed.")
	verifyLate   = newDesc("nacelle_snapshot_verification_overdue", "Whether no backup has passed its verification for two intervals.")
)

// verificationRecord is the value of etcd.VerificationKey. Other versions read it, so add fields but never change one.
type verificationRecord struct {
	// Scheduled is the time since which verifications have been scheduled, or zero.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Began is set while an attempt has not ended.
	Began   time.Time `json:"began,omitzero"`
	Passed  time.Time `json:"passed,omitzero"`
	Problem string    `json:"problem,omitempty"`
}

func (r *verificationRecord) add(attempt status.Attempt, now time.Time) {
	switch {
	case !attempt.Ended && !r.Began.IsZero():
		r.Began, r.Problem = now, unfinishedAttempt
	case !attempt.Ended:
		r.Began = now
	case attempt.Problem != "":
		r.Began, r.Problem = time.Time{}, fmt.Sprintf("%.600s", attempt.Problem)
	default:
		r.Began, r.Passed, r.Problem = time.Time{}, now, ""
	}
}

// followSchedule records that verifications have been turned on or off. Turning them off also drops a failure.
func (r *verificationRecord) followSchedule(interval time.Duration, now time.Time) {
	switch {
	case interval > 0 && r.Scheduled.IsZero():
		r.Scheduled = now
	case interval == 0 && !r.Scheduled.IsZero():
		*r = verificationRecord{Passed: r.Passed}
	}
}

func (r verificationRecord) status(interval time.Duration, now time.Time) status.Verification {
	r.followSchedule(interval, now)
	result := status.Verification{IntervalSeconds: int64(interval.Seconds()), Last: r.Passed, Problem: r.Problem}
	if !r.Began.IsZero() && now.Sub(r.Began) > attemptDeadline {
		result.Problem = unfinishedAttempt
	}
	result.Overdue = interval > 0 && min(now.Sub(r.Scheduled), now.Sub(r.Passed)) > 2*interval
	return result
}

// verifyInterval returns the time between verifications, or 0 if none are scheduled. In a pod, the sidecar has it from the chart.
func (s *server) verifyInterval() time.Duration {
	if s.config.Backups.Interval == 0 {
		return 0
	}
	state, _ := s.config.Run().State()
	return cmp.Or(time.Duration(state.VerifySeconds)*time.Second, s.config.Backups.VerifyInterval)
}

// storedVerification returns this replica's copy of the record. It works without a quorum.
func (s *server) storedVerification() (record verificationRecord) {
	ctx, cancel := context.WithTimeout(context.Background(), healthCheckTimeout)
	defer cancel()
	stored, _ := s.etcd.ReadVerification(ctx)
	_ = json.Unmarshal(stored, &record) // there may be none yet
	return record
}

func (s *server) verification() status.Verification {
	return s.storedVerification().status(s.verifyInterval(), time.Now())
}

// updateVerification changes the record, unless change leaves it as it is.
func (s *server) updateVerification(ctx context.Context, change func(record *verificationRecord, now time.Time)) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		stored, err := s.etcd.Read(ctx, etcd.VerificationKey)
		if err != nil {
			return err
		}
		var record verificationRecord
		_ = json.Unmarshal(stored.GetValue(), &record) // there may be none yet
		before := record
		if change(&record, time.Now().UTC().Truncate(time.Second)); record == before {
			return nil
		}
		value, err := json.Marshal(record)
		if err != nil {
			return err
		}
		if replaced, err := s.etcd.Replace(ctx, etcd.VerificationKey, stored.GetModRevision(), value); replaced || err != nil {
			return err
		}
	}
}

// followVerifySchedule records since when verifications are scheduled, so that a restart doesn't hide that they are overdue.
func (s *server) followVerifySchedule(ctx context.Context) {
	for running := true; running; running = lifecycle.Sleep(ctx, time.Minute) {
		if interval := s.verifyInterval(); (interval == 0) != s.storedVerification().Scheduled.IsZero() {
			// After a failure, the next round tries again.
			_ = s.updateVerification(ctx, func(record *verificationRecord, now time.Time) { record.followSchedule(interval, now) })
		}
	}
}

func (s *server) serveVerification(w http.ResponseWriter, r *http.Request) {
	var attempt status.Attempt
	if r.Method != http.MethodPost || json.NewDecoder(io.LimitReader(r.Body, 64<<10)).Decode(&attempt) != nil {
		http.Error(w, "want a POST of at most 64 KiB of JSON", http.StatusBadRequest)
		return
	}
	err := s.updateVerification(r.Context(), func(record *verificationRecord, now time.Time) {
		record.followSchedule(s.verifyInterval(), now)
		record.add(attempt, now)
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func (s *server) serveNewestBackup(w http.ResponseWriter, r *http.Request) {
	state, err := s.config.Run().State()
	var entry backup.Entry
	var content io.ReadCloser
	if err == nil {
		entry, content, err = backup.OpenNewestScheduled(r.Context(), backup.Folder(s.config.DataDir.Backups()), state.IdentityID)
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case content == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		defer content.Close()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.FormatInt(entry.SizeBytes, 10))
		w.Header().Set("Last-Modified", entry.Time.UTC().Format(http.TimeFormat))
		w.Header().Set(status.BackupNameHeader, entry.Location)
		_, _ = io.Copy(w, content) // after a failure, the client notices that the body is too short
	}
}

func (s *server) verificationWarnings(verification status.Verification) []string {
	switch {
	case verification.Problem != "":
		return []string{"The latest verification of a backup failed: " + verification.Problem + "."}
	case verification.Overdue:
		runner := "the timer that runs `nacelle snapshot verify --scheduled`"
		if s.config.isReplica() {
			runner = "the tenant's CronJob and its Jobs"
		}
		late := duration.HumanDuration(2 * time.Duration(verification.IntervalSeconds) * time.Second)
		return []string{"No backup has been verified for over " + late + ". Check " + runner + "."}
	}
	return nil
}

func (s *server) collectVerification(gauge gaugeFunc) {
	verification := s.verification()
	if verification == (status.Verification{}) {
		return
	}
	gauge(verifiedTime, max(verification.Last.Unix(), 0))
	gauge(verifyFailed, oneIf(verification.Problem != ""))
	gauge(verifyLate, oneIf(verification.Overdue))
}
