// Package datadir guards a server's data directory: one user at a time, a known
// format, and never a new, empty cluster in place of an old one.
package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nacelle-k8s/nacelle/pkg/internal/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Dir is the path of a data directory.
type Dir string

// Default returns the directory that is used without --data-dir.
func Default() Dir {
	if os.Geteuid() != 0 {
		if data := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(data) {
			return Dir(filepath.Join(data, "nacelle"))
		}
		if home, err := os.UserHomeDir(); err == nil {
			return Dir(filepath.Join(home, ".local", "share", "nacelle"))
		}
	}
	return "/var/lib/nacelle"
}

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// Identity returns the store of the CAs and keys.
func (d Dir) Identity() identity.File { return identity.File(d.join("identity.json")) }

// Etcd returns etcd's own data directory.
func (d Dir) Etcd() string { return d.join("etcd") }

// Snapshots returns the folder of the backups that the server takes by itself.
func (d Dir) Snapshots() string { return d.join("snapshots") }

// AdminKubeconfig returns the path of the administrator's kubeconfig.
func (d Dir) AdminKubeconfig() string { return d.join("admin.kubeconfig") }

// Run returns the directory of files that are derived from the identity.
func (d Dir) Run() rundir.Dir { return rundir.Dir(d.join("run")) }

// Lock creates the directory if need be, and claims it for this process. It
// changes nothing in a directory that exists, but for completing a restore that was decided.
func (d Dir) Lock() (*filelock.Lock, error) {
	err := os.MkdirAll(string(d), 0o700)
	if err == nil {
		err = unix.Access(string(d), unix.R_OK|unix.W_OK|unix.X_OK)
	}
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("data directory %s is not writable: %w\nGive user %d access to it, or choose another with --data-dir", d, err, os.Geteuid())
	}
	lock, err := filelock.Try(string(d))
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("data directory %s is in use by another nacelle server\nStop that one, or give this one its own --data-dir", d)
	}
	if err != nil {
		return nil, err
	}
	if exists(d.join(decidedName)) {
		_, err = d.completeRestore()
	}
	if err := cmp.Or(err, d.checkAccess()); err != nil {
		lock.Release()
		return nil, err
	}
	return lock, nil
}

// checkAccess finds what a run as another user leaves behind, on which etcd would panic.
// It skips what isn't Nacelle's, such as a volume's lost+found.
func (d Dir) checkAccess() error {
	check := func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			// Files are replaced, not written to, except etcd's.
			mode := uint32(unix.R_OK)
			if entry.IsDir() || strings.HasPrefix(path, d.Etcd()) {
				mode |= unix.W_OK
			}
			err = unix.Access(path, mode)
		}
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("can't use %s: permission denied\nGive user %d access to all of %s, or run as its owner", path, os.Geteuid(), d)
		}
		return nil
	}
	for _, root := range []string{d.join(manifestName), string(d.Identity()), string(d.Run()), d.Etcd()} {
		if err := filepath.WalkDir(root, check); err != nil {
			return err
		}
	}
	return nil
}
