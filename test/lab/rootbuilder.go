//go:build linux

package lab

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// rootBuilder makes mounts and files beneath a future root. After a step fails it does nothing
// more, so that no later step can land on the wrong file system.
type rootBuilder struct {
	root string
	err  error
}

func (r *rootBuilder) path(inHost string) string { return filepath.Join(r.root, inHost) }

func (r *rootBuilder) try(what string, step func() error) {
	if r.err != nil {
		return
	}
	if err := step(); err != nil {
		r.err = fmt.Errorf("%s: %w", what, err)
	}
}

func (r *rootBuilder) mkdir(dir string) {
	r.try("making "+dir, func() error { return os.MkdirAll(r.path(dir), 0o755) })
}

func (r *rootBuilder) writeFile(path, content string) {
	r.mkdir(filepath.Dir(path))
	r.try("writing "+path, func() error { return os.WriteFile(r.path(path), []byte(content), 0o644) })
}

func (r *rootBuilder) symlink(target, path string) {
	r.try("linking "+path, func() error { return os.Symlink(target, r.path(path)) })
}

func (r *rootBuilder) mount(fsType, dir, options string) {
	r.mkdir(dir)
	r.try("mounting "+dir, func() error { return unix.Mount(fsType, r.path(dir), fsType, 0, options) })
}

// bind mounts source at target, which is made as a directory if it doesn't exist.
func (r *rootBuilder) bind(source, target string) {
	if !exists(r.path(target)) {
		r.mkdir(target)
	}
	r.try("binding "+target, func() error { return unix.Mount(source, r.path(target), "", unix.MS_BIND, "") })
}

// makeReadOnly affects this one mount, and not the file system that it shares with the machine.
func (r *rootBuilder) makeReadOnly(mountPoint string) {
	r.try("making "+mountPoint+" read-only", func() error {
		return unix.Mount("", r.path(mountPoint), "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
	})
}

func (r *rootBuilder) pivot() {
	r.try("entering the new root", func() error { return os.Chdir(r.root) })
	r.try("switching root", func() error { return unix.PivotRoot(".", ".") })
	r.try("detaching the machine's root", func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	r.try("entering /", func() error { return os.Chdir("/") })
	// Pods' mount propagation needs this. The mounts were private, so only the host shares them.
	r.try("sharing mounts", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") })
}
