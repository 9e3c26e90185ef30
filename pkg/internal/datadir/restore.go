package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
)

// A data directory may be a mount point, so it can't be swapped by one rename.
// A restore is built in restore.tmp/new. Renaming restore.tmp to restore.ready
// decides it: from then on, whoever locks the directory first completes the swap.
const (
	stagingName = "restore.tmp"
	decidedName = "restore.ready"
	newName     = "new"
	oldName     = "old"
)

// Staged returns the directory in which a restore is built.
func (d Dir) Staged() Dir { return Dir(filepath.Join(d.join(stagingName), newName)) }

// ToSetAside returns a folder whose files end up with the replaced data.
func (d Dir) ToSetAside() string { return filepath.Join(d.join(stagingName), oldName) }

// clusterEntries are what a restore replaces. Backups and earlier replaced data stay.
func (d Dir) clusterEntries() []string {
	return []string{d.join(manifestName), string(d.Identity()), d.Etcd(), string(d.Run()), d.AdminKubeconfig(), d.join(fenceName)}
}

// HasData reports whether a restore would replace anything of value, whole or not.
func (d Dir) HasData() bool {
	return exists(d.join(manifestName)) || exists(string(d.Identity())) || exists(d.Etcd())
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// restoredName lists, a line each, the backups that the chart has restored here.
const restoredName = "restored"

// WasRestoredFrom reports whether the data descends from a restore of source.
func (d Dir) WasRestoredFrom(source string) bool {
	sources, _ := os.ReadFile(d.join(restoredName))
	return d.HasData() && slices.Contains(strings.Split(string(sources), "\n"), source)
}

// NoteRestoredFrom is what WasRestoredFrom goes by.
func (d Dir) NoteRestoredFrom(source string) error {
	if d.WasRestoredFrom(source) {
		return nil
	}
	sources, _ := os.ReadFile(d.join(restoredName))
	return atomicfile.Write(d.join(restoredName), append(sources, source+"\n"...), 0o600)
}

// BeginRestore makes Staged an empty directory. The caller holds the lock.
func (d Dir) BeginRestore() error {
	if err := d.DiscardRestore(); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(string(d.Staged()), 0o700), os.MkdirAll(d.ToSetAside(), 0o700))
}

// DiscardRestore removes a restore that wasn't decided.
func (d Dir) DiscardRestore() error { return os.RemoveAll(d.join(stagingName)) }

// SealRestore makes what is staged durable, and then gives it its manifest.
func (d Dir) SealRestore(manifest Manifest) error {
	err := filepath.WalkDir(d.join(stagingName), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return atomicfile.Sync(path)
	})
	if err != nil {
		return err
	}
	return errors.Join(d.Staged().storeManifest(manifest), atomicfile.Sync(string(d)))
}

// CommitRestore swaps the sealed restore in. It returns where the former data is, if there was any.
func (d Dir) CommitRestore() (setAside string, err error) {
	if err := move(d.join(stagingName), d.join(decidedName)); err != nil {
		return "", err
	}
	return d.completeRestore()
}

func (d Dir) completeRestore() (setAside string, err error) {
	setAside = d.unusedName("replaced-" + time.Now().UTC().Format("20060102T150405Z"))
	for _, step := range d.swapSteps(setAside) {
		if err := step(); err != nil {
			return "", fmt.Errorf("completing the restore in %s: %w\nMend that; the next start completes it", d, err)
		}
	}
	if !exists(setAside) {
		return "", nil
	}
	return setAside, nil
}

// swapSteps can be interrupted anywhere, and run again from the first.
func (d Dir) swapSteps(setAside string) (steps []func() error) {
	decided := d.join(decidedName)
	old := filepath.Join(decided, oldName)
	for _, current := range d.clusterEntries() {
		incoming, outgoing := filepath.Join(decided, newName, filepath.Base(current)), filepath.Join(old, filepath.Base(current))
		hasNoSuccessor := current == string(d.Run()) || current == d.AdminKubeconfig() || current == d.join(fenceName)
		steps = append(steps, func() error {
			if exists(current) && exists(old) && (hasNoSuccessor || exists(incoming)) {
				return move(current, outgoing)
			}
			return nil
		}, func() error {
			if exists(incoming) {
				return move(incoming, current)
			}
			return nil
		})
	}
	return append(steps, func() error {
		if files, _ := os.ReadDir(old); len(files) > 0 {
			return move(old, setAside)
		}
		return nil
	}, func() error {
		return errors.Join(os.RemoveAll(decided), atomicfile.Sync(string(d)))
	})
}

func (d Dir) unusedName(name string) string {
	path := d.join(name)
	for i := 2; exists(path); i++ {
		path = fmt.Sprintf("%s-%d", d.join(name), i)
	}
	return path
}

// move survives a power loss.
func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return atomicfile.Sync(filepath.Dir(to), filepath.Dir(from))
}
