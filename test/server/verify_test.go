package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

type verificationStatus struct {
	IntervalSeconds int64
	Last            time.Time
	Problem         string
	Overdue         bool
}

func verificationOf(t *testing.T, s *localserver.Server) verificationStatus {
	t.Helper()
	type report struct {
		Snapshots struct{ Verification verificationStatus }
	}
	return decode[report](t, s.Nacelle(t, "status", "-o", "json").OK(t)).Snapshots.Verification
}

func TestTheVerificationOfScheduledBackupsShowsInTheStatus(t *testing.T) {
	t.Parallel()
	m := newMonitored(t, "--snapshot-interval=1h", "--snapshot-verify-interval=1s")
	s := m.Server
	s.Start(t)
	metrics := func() (values []int64) {
		for _, name := range []string{"verified_timestamp_seconds", "verification_failing", "verification_overdue"} {
			values = append(values, int64(m.metric(t, "nacelle_snapshot_"+name)))
		}
		return values
	}
	wantFailure(t, s.Nacelle(t, "snapshot", "verify", "--scheduled"), "there is no scheduled backup yet")
	wantRefusal(t, s.Nacelle(t, "snapshot", "verify", "--scheduled", "file"), "leave out one of the two")
	awaitStatus(t, s, "the warning", says("No backup has been verified for over 2s"))
	want.Equal(t, verificationOf(t, s), verificationStatus{IntervalSeconds: 1, Overdue: true})
	want.Equal(t, metrics(), []int64{0, 0, 1})

	t.Log("Not even the admin can record a result or fetch the backup.")
	masters := s.Config(t)
	masters.Impersonate = rest.ImpersonationConfig{UserName: "nacelle:cli", Groups: []string{"system:masters"}}
	for _, api := range []rest.Interface{
		s.WithToken(t, newToken(t, s)).RESTClient(), s.Admin(t).RESTClient(), localserver.Client(t, masters).RESTClient(),
	} {
		wantForbidden(t, api.Post().AbsPath("/nacelle/v1/verification").Body([]byte(`{"ended": true}`)).Do(t.Context()).Error())
		wantForbidden(t, api.Get().AbsPath("/nacelle/v1/newest-backup").Do(t.Context()).Error())
	}

	t.Log("A good backup passes.")
	s.Args[0], s.Args[1] = "--snapshot-interval=1s", "--snapshot-verify-interval=1d"
	s.Restart(t)
	awaitStatus(t, s, "a backup", says("/snapshots/scheduled-"))
	wantText(t, s.Nacelle(t, "snapshot", "verify", "--scheduled").OK(t), "The backup is good")
	passed := verificationOf(t, s)
	want.Equal(t, passed, verificationStatus{IntervalSeconds: 86400, Last: passed.Last})
	want.Equal(t, time.Since(passed.Last) < localserver.Patience, true)
	wantText(t, s.Nacelle(t, "status").OK(t), "Last verification: passed")

	t.Log("The newest is the one that counts, and both results outlive a restart.")
	s.Args[0] = "--snapshot-interval=1h"
	s.Restart(t)
	files, err := filepath.Glob(filepath.Join(s.DataDir, "snapshots", "scheduled-*"))
	must(t, err)
	newest := files[len(files)-1]
	must(t, os.Truncate(newest, int64(len(readFile(t, newest))/2)))
	wantFailure(t, s.Nacelle(t, "snapshot", "verify", "--scheduled"), "the backup is truncated")
	s.Restart(t)
	want.Equal(t, verificationOf(t, s),
		verificationStatus{IntervalSeconds: 86400, Last: passed.Last, Problem: newest + ": the backup is truncated"})
	text := s.Nacelle(t, "status").OK(t)
	wantText(t, text, "The latest verification of a backup failed: "+newest)
	want.Equal(t, strings.Contains(text, "No backup has been verified"), false)
	want.Equal(t, metrics(), []int64{passed.Last.Unix(), 1, 0})
}
