package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
)

// Folder is a Store on a local disk.
type Folder string

// Locate implements Store.
func (f Folder) Locate(name string) string { return filepath.Join(string(f), name) }

// Put implements Store.
func (f Folder) Put(_ context.Context, name string, content io.Reader) error {
	err := atomicfile.Copy(f.Locate(name), content, 0o600, nil)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok { // its path is the temporary file's
		return fmt.Errorf("can't write %s: %w", f.Locate(name), pathErr.Err)
	}
	return err
}

// Open implements Store.
func (f Folder) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.Locate(name))
}

// Delete implements Store.
func (f Folder) Delete(_ context.Context, name string) error { return os.Remove(f.Locate(name)) }

// List implements Store. A folder that doesn't exist is empty.
func (f Folder) List(context.Context) ([]Entry, error) {
	files, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found entries
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Mode().IsRegular() {
			found.add(f, file.Name(), info.Size(), info.ModTime())
		}
	}
	return found.oldestFirst(), nil
}
