package rundir

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

// Read returns the content of file.
func (d Dir) Read(file File) ([]byte, error) { return os.ReadFile(d.Path(file)) }

// Write replaces file.
func (d Dir) Write(file File, data []byte) error { return atomicfile.Write(d.Path(file), data, 0o600) }

// UntilChanged returns a context that ends when one of the files no longer has the content that it has now.
func (d Dir) UntilChanged(parent context.Context, files ...File) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	contents := func() (all []string) {
		for _, file := range files {
			data, _ := d.Read(file) // a missing file counts as empty
			all = append(all, string(data))
		}
		return all
	}
	before := contents()
	go func() {
		defer cancel()
		// Polling, since a node has too few inotify instances for many tenants under one user.
		for began := time.Now(); slices.Equal(contents(), before); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(PauseSince(began)):
			}
		}
	}()
	return ctx, cancel
}

// PauseSince returns how long to wait before looking at a file again. One change is often followed by another, as in a start,
// so pauses are short at first. Then they end on the second, so that all who poll share one wake-up.
func PauseSince(began time.Time) time.Duration {
	if pause := time.Since(began)/50 + 2*time.Millisecond; pause < 100*time.Millisecond {
		return pause
	}
	return lifecycle.UntilNext(time.Second)
}
