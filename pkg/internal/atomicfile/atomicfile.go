// Package atomicfile replaces files so that a reader, or a crash, sees the old
// content or the new, never a mixture.
package atomicfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write gives path the content data. A file that already has that content and
// mode is left alone, so that its watchers don't wake.
func Write(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && info.Mode().Perm() == mode {
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	return Copy(path, bytes.NewReader(data), mode, nil)
}

// Copy streams content to path. If check isn't nil, it is given the finished
// temporary file, and an error from it leaves path as it was.
func Copy(path string, content io.Reader, mode fs.FileMode, check func(temporary string) error) (err error) {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, "."+filepath.Base(path)+".tmp*")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(file.Name())
		}
	}()
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if check != nil {
		if err := check(file.Name()); err != nil {
			return err
		}
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return Sync(dir)
}

// Sync makes the content of files, and the entries of directories, survive a power loss.
func Sync(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// RemoveLeftovers deletes the temporary files of writes that were killed
// halfway. The caller must be the only writer in dir.
func RemoveLeftovers(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if leftover, _ := filepath.Match(".*.tmp[0-9]*", entry.Name()); leftover {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
