// Package filelock locks a file or directory against other processes. The
// kernel drops a lock when its holder dies, so none is ever stale.
package filelock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrHeld means that another process holds the lock.
var ErrHeld = errors.New("locked by another process")

// Lock is a held lock.
type Lock struct{ file *os.File }

// Try locks an existing path, or returns ErrHeld.
func Try(path string) (*Lock, error) { return acquire(path, unix.LOCK_EX|unix.LOCK_NB) }

// Wait locks an existing path, waiting for its holder to let go.
func Wait(path string) (*Lock, error) { return acquire(path, unix.LOCK_EX) }

func acquire(path string, how int) (*Lock, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, ErrHeld
		}
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return &Lock{file}, nil
}

// Release lets the lock go.
func (l *Lock) Release() { _ = l.file.Close() }
