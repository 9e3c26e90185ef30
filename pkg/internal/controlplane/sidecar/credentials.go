package sidecar

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// credentialCheckPeriod is how often the sidecar checks whether a sync is due. It doesn't set a timer for the next
// renewal, because timers stand still while a machine is suspended, and don't notice when the clock is corrected.
const credentialCheckPeriod = 5 * time.Second

// idleSyncPeriod is the longest time between syncs while nothing changes. A sync parses every key, so one at each
// check would take a tenth of an idle tenant's CPU time.
const idleSyncPeriod = 30 * time.Second

// SyncCredentials writes every file that the server needs, calls ready, and then keeps the files up to date until ctx ends.
func (s *Sidecar) SyncCredentials(ctx context.Context, ready func()) error {
	if err := s.syncOnce(ctx); err != nil {
		return err
	}
	notices := s.logNewNotices(nil)
	ready()
	go s.watchRotationFiles(ctx)

	lastSync := wallClockNow()
	for {
		var triggered bool
		select {
		case <-ctx.Done():
			return nil
		case <-s.syncNeeded:
			triggered = true
		case <-time.After(lifecycle.UntilNext(credentialCheckPeriod)):
		}
		_ = lifecycle.Retry(ctx, "Renewing certificates", credentialCheckPeriod, func(ctx context.Context) error {
			var syncErr error
			if triggered || s.isSyncDue(time.Since(lastSync).Abs()) {
				lastSync = wallClockNow()
				syncErr = s.syncOnce(ctx)
				notices = s.logNewNotices(notices)
			}
			heartbeatErr := s.env.heartbeat(ctx)
			return s.problems.record(ctx, taskCertificates, errors.Join(syncErr, heartbeatErr))
		})
	}
}

// wallClockNow returns the time without its monotonic reading, so that time.Since notices a suspend or a corrected clock.
func wallClockNow() time.Time { return time.Now().Round(0) }

func (s *Sidecar) isSyncDue(sinceLastSync time.Duration) bool {
	return sinceLastSync >= min(idleSyncPeriod, s.config.CertLifetime/20) || s.rotating.Load() || !s.problems.isEmpty()
}

// syncOnce updates the identity with the rotation requests of the command line and the chart, and with the server's
// progress. It then writes the files from the identity.
func (s *Sidecar) syncOnce(ctx context.Context) error {
	sendAnswer, requestErr := rotation.HandleRequest(ctx, s.config.Run, s.store, s.rotationInputs(time.Now()))
	updateErr := s.updateRotations(ctx)
	// These errors are only recorded, because certificates must be renewed even while the hosting cluster is down.
	_ = s.problems.record(ctx, taskRotating, errors.Join(requestErr, updateErr))
	if err := s.Issue(ctx, time.Now()); err != nil {
		return err
	}
	return sendAnswer()
}

// Issue writes the run directory's files from the identity, and renews the certificates that are due at now.
// It rewrites only the files that are out of date.
func (s *Sidecar) Issue(ctx context.Context, now time.Time) error {
	s.issuing.Lock()
	defer s.issuing.Unlock()
	now = now.Truncate(time.Second)
	id, updateErr := identity.Update(ctx, s.store, func(id *identity.Identity) (bool, error) {
		validityFixed, err := id.FixCAValidity(now)
		if err != nil {
			return false, err
		}
		inputs := s.rotationInputs(now)
		replaced := inputs.HandleCAExpiry(id)
		completed := inputs.AddMissingIssuers(id)
		return validityFixed || replaced || completed, nil
	})
	if updateErr == nil {
		return s.writeFiles(id, now)
	}
	// Certificates must be renewed even while the identity can't be saved.
	stored, err := s.store.Load(ctx)
	if err != nil {
		return updateErr
	}
	writeErr := s.writeFiles(stored, now)
	return errors.Join(updateErr, writeErr)
}

// writeFiles writes everything that is derived from id. The order matters, because the server may read the files at any time.
func (s *Sidecar) writeFiles(id *identity.Identity, now time.Time) error {
	run, observed := s.config.Run, s.env.observe()
	if err := os.MkdirAll(string(run), 0o700); err != nil {
		return err
	}
	// The files for backups come before the keys, so that a backup holds every key that the server may have used.
	if err := s.writeBackupFiles(id, observed); err != nil {
		return err
	}
	// CAs come before certificates, so that no certificate appears before the CA that verifies it.
	keys, err := s.writeKeys(id)
	if err != nil {
		return err
	}
	certificates, err := s.writeCertificates(id, observed, now)
	if err != nil {
		return err
	}
	// The server reloads when the inventory or the rotations change, so they come after what it loads.
	if err := s.writeReports(id, observed, slices.Concat(keys, certificates), now); err != nil {
		return err
	}
	// The state comes last, because the server takes it as proof that all other files exist.
	state := rundir.State{
		IdentityID: id.ID, Initialized: id.Initialized, Recovery: id.Recovery,
		Endpoint: observed.settings.Endpoint, Replicas: observed.replicas, Move: observed.move,
		VerifySeconds: observed.verifySeconds,
	}
	if err := rundir.WriteJSON(run, rundir.StateFile, state); err != nil {
		return err
	}

	s.rotating.Store(len(id.Rotations) > 0)
	if id.Generation != s.issuedGeneration {
		s.issuedGeneration = id.Generation
		s.identityChanged.Fire()
	}
	return nil
}

// writeBackupFiles writes the identity and the settings, which a backup holds besides the database.
func (s *Sidecar) writeBackupFiles(id *identity.Identity, observed observation) error {
	encoded, err := id.Encode()
	if err != nil {
		return err
	}
	identityErr := s.config.Run.Write(rundir.Identity, encoded)
	settingsErr := rundir.WriteJSON(s.config.Run, rundir.Settings, observed.settingsFor(id))
	return errors.Join(identityErr, settingsErr)
}

// writeReports writes the files that describe the credentials and the cluster. It tries each one, even if another fails.
func (s *Sidecar) writeReports(id *identity.Identity, observed observation, inventory []status.Credential, now time.Time) error {
	trust, err := rotation.Trust(id)
	if err != nil {
		return err
	}
	if observed.published != nil {
		inventory = append(inventory, *observed.published)
	}
	run := s.config.Run
	noticeErr := run.Write(rundir.SidecarNotice, []byte(s.notices(id, observed, now)))
	desiredErr := rundir.WriteJSON(run, rundir.Desired, desired{
		Settings: observed.settingsFor(id), Server: observed.publicServer(), Trust: trust,
		UserCA: id.UserCA().Name, AdminGroup: id.Admin.Group,
	})
	inventoryErr := rundir.WriteJSON(run, rundir.Inventory, inventory)
	rotationsErr := rundir.WriteJSON(run, rundir.Rotations, rotation.Describe(id, observed.replicas))
	return errors.Join(noticeErr, desiredErr, inventoryErr, rotationsErr)
}
