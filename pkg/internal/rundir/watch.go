package rundir

import (
	"bytes"
	"context"
	"os"
	"time"
)

// Read returns the content of file.
func (d Dir) Read(file File) ([]byte, error) { return os.ReadFile(d.Path(file)) }

// UntilChanged returns a context that ends when file no longer has the content that it has now.
func (d Dir) UntilChanged(parent context.Context, file File) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	before, _ := d.Read(file)
	go func() {
		defer cancel()
		ticker := time.NewTicker(2 * time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if now, err := d.Read(file); err == nil && !bytes.Equal(now, before) {
					return
				}
			}
		}
	}()
	return ctx, cancel
}
