package backup

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestRetention(t *testing.T) {
	// Each backup has size 1, and is newer than the one before.
	var stored []Entry
	for _, name := range strings.Fields("u1 s1 m1 u2 other s2 u3 s3 s4") {
		reason := map[byte]Reason{'u': Upgrade, 's': Scheduled, 'o': Scheduled, 'm': Manual}[name[0]]
		entry := Entry{name: name, SizeBytes: 1, identityID: "a", reason: reason}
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

func TestBackupsStayWithinAQuarterOfTheVolume(t *testing.T) {
	writer := DiskWriter{ScheduleConfig: backupconfig.ScheduleConfig{Count: 100}, Data: datadir.Dir(t.TempDir()), InPod: true}
	contents := newBackup(t)
	save := func() (Entry, error) {
		contents.Manifest.TakenAt, contents.Database = contents.Manifest.TakenAt.Add(time.Hour), strings.NewReader(database)
		return writer.Save(t.Context(), contents, Scheduled)
	}
	files := func() int {
		found, err := os.ReadDir(writer.Data.Backups())
		want.NoError(t, err)
		return len(found)
	}
	first, err := save()
	want.NoError(t, err)
	want.NoError(t, os.WriteFile(writer.folder().Locate(".scheduled-killed.tar.gz.tmp1"), []byte("half"), 0o600))

	writer.VolumeSize = 4 * (first.SizeBytes * 7 / 2)
	for range 5 {
		_, err := save()
		want.NoError(t, err)
	}
	want.Equal(t, files(), 3)

	writer.Run = rundir.Dir(t.TempDir())
	want.NoError(t, rundir.WriteJSON(writer.Run, rundir.VolumeFile, rundir.Volume{Bytes: 4 * (first.SizeBytes * 11 / 2)}))
	for range 5 {
		_, err := save()
		want.NoError(t, err)
	}
	want.Equal(t, files(), 5) // the volume has grown

	writer.Space = first.SizeBytes / 2
	_, err = save()
	want.Error(t, err, "Raise --snapshot-space")
	want.Equal(t, files(), 1) // the last good one
}
