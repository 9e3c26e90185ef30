// Package verify implements `nacelle snapshot verify` and `nacelle upgrade rehearse`. Both restore a backup into a temporary
// directory, start etcd and an API server on it, and read every object.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup/restore"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"
)

const scratchPrefix = "nacelle-verify-"

// Job verifies one backup.
type Job struct {
	// WorkDir is where the temporary copy of the data is created.
	WorkDir string
	// OnNodeDisk means that WorkDir is an emptyDir of a pod.
	OnNodeDisk bool
	// KeysDir is where the cluster's keys are written, to keep them off the disk of WorkDir. If it is empty, WorkDir is
	// used.
	KeysDir  string
	Progress io.Writer
}

// Run verifies the backup, and returns how many objects it has read. The process must exit afterwards.
func (j Job) Run(ctx context.Context, reader *backup.Reader) (count Count, err error) {
	data, keys, remove, err := j.makeScratchDirs()
	if err != nil {
		return count, err
	}
	defer remove()

	if err := j.restoreInto(data).DataOnly(ctx, reader); err != nil {
		return count, err
	}
	fmt.Fprintln(j.Progress, "Starting a throwaway control plane")
	var dials atomic.Int64
	throwaway := server.Throwaway{
		Data: datadir.Dir(data), Keys: rundir.Dir(keys), Header: reader.Header, OnDial: func() { dials.Add(1) },
	}
	counted := make(chan Count, 1)
	err = throwaway.Run(ctx, func(ctx context.Context, running server.Copy) error {
		count, err := readEverything(ctx, running.Admin, running.Ready, &dials)
		counted <- count
		return err
	})
	if err != nil {
		return count, err
	}
	return <-counted, nil
}

func (j Job) restoreInto(dir string) restore.Job {
	return restore.Job{Dir: datadir.Dir(dir), OnNodeDisk: j.OnNodeDisk, Progress: j.Progress}
}

// makeScratchDirs creates the directories for the copy's data and for its keys.
func (j Job) makeScratchDirs() (data, keys string, remove func(), err error) {
	data, removeData, err := makeScratchDir(j.WorkDir)
	if err != nil {
		return "", "", nil, fmt.Errorf("%w\nName a directory for the copy with --work-dir", err)
	}
	keys, removeKeys, err := makeScratchDir(cmp.Or(j.KeysDir, j.WorkDir))
	if err != nil {
		removeData()
		return "", "", nil, err
	}
	return data, keys, func() {
		removeKeys()
		removeData()
	}, nil
}

// makeScratchDir creates and locks a private directory in parent. It first deletes those that killed runs have left
// there, because they hold keys.
func makeScratchDir(parent string) (dir string, remove func(), err error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		isScratch, _ := filepath.Match(scratchPrefix+"[0-9]*", entry.Name())
		info, err := entry.Info()
		if !isScratch || err != nil || time.Since(info.ModTime()) < time.Minute { // a new one may not be locked yet
			continue
		}
		if lock, err := filelock.Try(filepath.Join(parent, entry.Name())); err == nil {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name())) // this fails if it belongs to another user
			lock.Release()
		}
	}
	dir, err = os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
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
