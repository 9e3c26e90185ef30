package images

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

const debianSources = "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian bookworm main\n"

const buildBusybox = `mkdir src && tar -xf busybox_*.orig.tar.* -C src --strip-components=1 && cd src
make defconfig >/dev/null
sed -i 's/^# CONFIG_STATIC is not set/CONFIG_STATIC=y/; s/^CONFIG_TC=y/# CONFIG_TC is not set/' .config
make -j"$(nproc)" busybox >/dev/null`

// unpatchedShell is a layer with BusyBox's own /bin/sh, built from Debian's
// source package with gcc. Debian patches its shell to drop variables with
// names such as "data-1", which four conformance tests look for.
func unpatchedShell(t testing.TB) blob {
	t.Helper()
	dir, err := toolcache.Dir("images")
	if err != nil {
		t.Fatal(err)
	}
	shell := filepath.Join(dir, "busybox-unpatched")
	if err := toolcache.Locked(shell, func() error {
		if _, err := os.Stat(shell); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return compileBusybox(shell)
	}); err != nil {
		t.Fatalf("build BusyBox: %v", err)
	}
	return tree{"/bin/sh": executable(shell)}.layer(t)
}

func compileBusybox(output string) error {
	work := output + ".partial"
	sources := filepath.Join(work, "sources.list")
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o755), os.WriteFile(sources, []byte(debianSources), 0o644)); err != nil {
		return err
	}
	if err := privateApt(work, []string{"-o", "Dir::Etc::SourceList=" + sources, "-o", "Dir::Etc::SourceParts=" + os.DevNull},
		[]string{"source", "--download-only", "busybox"}); err != nil {
		return err
	}
	build := exec.Command("sh", "-ec", buildBusybox)
	build.Dir = work
	if _, err := toolcache.Output(build); err != nil {
		return err
	}
	return errors.Join(os.Rename(filepath.Join(work, "src", "busybox"), output), os.RemoveAll(work))
}
