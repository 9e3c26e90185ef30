// Package verify shows that a backup can be restored, by running it.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/restore"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

const scratchPrefix = "nacelle-verify-"

// Verification says where the throwaway control plane keeps its files.
type Verification struct {
	WorkDir string
	// KeysDir keeps the keys off the disk of WorkDir. It may be empty.
	KeysDir  string
	Progress io.Writer
}

// Run checks the backup, boots it, and reads every object. The process must exit afterwards.
func (v Verification) Run(ctx context.Context, backup *snapshot.Reader) (count Count, err error) {
	data, removeData, err := scratch(v.WorkDir)
	if err != nil {
		return count, fmt.Errorf("%w\nName a directory for the copy with --work-dir", err)
	}
	defer removeData()
	keys, removeKeys, err := scratch(cmp.Or(v.KeysDir, v.WorkDir))
	if err != nil {
		return count, err
	}
	defer removeKeys()

	if err := (restore.Restore{Dir: datadir.Dir(data), Progress: v.Progress}).Throwaway(ctx, backup); err != nil {
		return count, err
	}
	fmt.Fprintln(v.Progress, "Starting a throwaway control plane")
	throwaway := server.Throwaway{Data: datadir.Dir(data), Keys: rundir.Dir(keys), Header: backup.Header}
	counted := make(chan Count, 1)
	err = throwaway.Run(ctx, func(ctx context.Context, admin *rest.Config, ready <-chan struct{}) error {
		count, err := readEverything(ctx, admin, ready)
		counted <- count
		return err
	})
	if err != nil {
		return count, err
	}
	return <-counted, nil
}

// scratch makes a private directory in parent. It removes those that a killed run has left, as they hold keys.
func scratch(parent string) (dir string, remove func(), err error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		isScratch, _ := filepath.Match(scratchPrefix+"[0-9]*", entry.Name())
		if info, err := entry.Info(); !isScratch || err != nil || time.Since(info.ModTime()) < time.Minute { // a new one isn't locked yet
			continue
		}
		if lock, err := filelock.Try(filepath.Join(parent, entry.Name())); err == nil {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name())) // it may be another user's
			lock.Release()
		}
	}
	if dir, err = os.MkdirTemp(parent, scratchPrefix); err != nil {
		return "", nil, err
	}
	lock, err := filelock.Try(dir)
	if err != nil {
		return "", nil, err
	}
	return dir, func() {
		_ = os.RemoveAll(dir) // the next run tries again
		lock.Release()
	}, nil
}
