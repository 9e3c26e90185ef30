package rundir

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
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
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for slices.Equal(contents(), before) {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
		}
	}()
	return ctx, cancel
}
