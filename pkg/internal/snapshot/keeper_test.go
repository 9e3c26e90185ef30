package snapshot

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestRetention(t *testing.T) {
	// Each has size 1, and each is newer than the one before.
	var stored []Entry
	for _, name := range strings.Fields("u1 s1 m1 u2 other s2 u3 s3 s4") {
		entry := Entry{name: name, SizeBytes: 1, identityID: "a", reason: map[byte]Reason{'u': Upgrade, 's': Scheduled, 'o': Scheduled, 'm': Manual}[name[0]]}
		if name == "other" {
			entry.identityID = "b"
		}
		stored = append(stored, entry)
	}
	for name, test := range map[string]struct {
		scheduled       int
		space           int64
		latest, expired string
	}{
		"plenty of both":          {9, 9, "s4", "u1"},
		"by count":                {2, 9, "s4", "s2 s1 u1"},
		"by space":                {9, 3, "s4", "s2 u2 s1 u1"},
		"no space at all":         {9, 0, "s4", "s3 u3 s2 u2 s1 u1"},
		"the clock was once fast": {1, 9, "s1", "s4 s3 s2 u1"},
	} {
		var expired []string
		for _, entry := range (retention{"a", test.scheduled, test.space}).expired(stored, test.latest) {
			expired = append(expired, entry.name)
		}
		want.Equal(t, name+": "+strings.Join(expired, " "), name+": "+test.expired)
	}
}

func TestKeeperStaysWithinAQuarterOfTheVolume(t *testing.T) {
	keeper := Keeper{ScheduleConfig: ScheduleConfig{Count: 100}, Data: datadir.Dir(t.TempDir()), InPod: true}
	backup := newBackup(t)
	keep := func() (Entry, error) {
		backup.Manifest.TakenAt, backup.Database = backup.Manifest.TakenAt.Add(time.Hour), strings.NewReader(database)
		return keeper.Keep(t.Context(), backup, Scheduled)
	}
	files := func() int {
		found, err := os.ReadDir(keeper.Data.Snapshots())
		want.NoError(t, err)
		return len(found)
	}
	first, err := keep()
	want.NoError(t, err)
	want.NoError(t, os.WriteFile(keeper.folder().Locate(".scheduled-killed.tmp1"), nil, 0o600))

	keeper.VolumeSize = 4 * (first.SizeBytes * 7 / 2)
	for range 5 {
		_, err := keep()
		want.NoError(t, err)
	}
	want.Equal(t, files(), 3)

	keeper.Space = first.SizeBytes / 2
	_, err = keep()
	want.Error(t, err, "Raise --snapshot-space")
	want.Equal(t, files(), 1) // the last good one
}
