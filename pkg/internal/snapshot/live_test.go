package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestBackupHasTheKeyThatItsDatabaseWasOpenedUnder(t *testing.T) {
	for rotations, problem := range map[int]string{0: "", 2: "", 3: "is being rotated"} {
		dir, header := t.TempDir(), newBackup(t).Header
		live := Live{Data: datadir.Dir(dir), Run: rundir.Dir(dir)}
		writeIdentity := func() {
			encoded, err := header.Identity.Encode()
			want.NoError(t, err)
			want.NoError(t, live.Run.Write(rundir.Identity, encoded))
		}
		writeIdentity()
		settings, err := json.Marshal(header.Settings)
		want.NoError(t, err)
		want.NoError(t, live.Run.Write(rundir.Settings, settings))
		want.NoError(t, os.WriteFile(filepath.Join(dir, "format.json"), []byte(`{"format":1,"identityID":"a","serviceCIDR":["10.1.0.0/16"]}`), 0o600))

		live.OpenDatabase = func(context.Context) (io.ReadCloser, int64, error) {
			key := &header.Identity.EncryptionKeys[0]
			database := io.NopCloser(strings.NewReader(key.Name))
			if rotations--; rotations >= 0 {
				key.Name = fmt.Sprint("key", rotations)
				writeIdentity()
			}
			return database, 0, nil
		}
		saved := false
		want.Error(t, live.Take(t.Context(), func(backup Backup) error {
			usedKey, err := io.ReadAll(backup.Database)
			want.Equal(t, backup.Identity.EncryptionKeys.Active().Name, string(usedKey))
			saved = true
			return err
		}), problem)
		want.Equal(t, saved, problem == "")
	}
}
