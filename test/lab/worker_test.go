//go:build linux && lab

package lab

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const countingUnit = `[Unit]
Wants=network-online.target
After=containerd.service network-online.target

[Service]
ExecStart=sh -c 'echo >>/var/lib/starts; echo "start $$(wc -l </var/lib/starts)"; exec sleep infinity'

[Install]
WantedBy=multi-user.target
`

func TestEnabledUnitReturnsAfterReboot(t *testing.T) {
	w := New(t).Worker("worker")
	unitLog := func() string { return w.UnitLog("counter") }
	expect(t, "systemd detectable", w.Exists("/run/systemd/system"), true)
	expect(t, "system state", w.Run("systemctl", "is-system-running", "--wait"), "running\n")

	w.WriteFile("/etc/systemd/system/counter.service", []byte(countingUnit), 0o644)
	w.Run("systemctl", "daemon-reload")
	w.Run("systemctl", "enable", "counter")
	w.Run("systemctl", "restart", "counter")
	awaitText(t, "start 1", unitLog)

	w.Reboot()
	awaitText(t, "start 2", unitLog)
	awaitText(t, "start 1", unitLog)
	awaitText(t, "start 2", func() string { return string(w.ReadFile("/run/lab/console")) })

	w.Run("systemctl", "disable", "--now", "counter")
	expect(t, "state", w.Try("systemctl", "is-active", "counter").Stdout, "inactive\n")
}

func TestContainerdRunsAContainer(t *testing.T) {
	w := New(t).Worker("worker")
	w.ImportImage(writeBusyboxImage(t))
	w.Reboot()
	output := w.Run("ctr", "--namespace", "k8s.io", "run", "--rm", busyboxImage, "hello", "/busybox", "echo", "hello")
	expect(t, "output", output, "hello\n")
	awaitText(t, " ok", func() string { return w.Run("ctr", "plugins", "list", "id==cri") })
}

const busyboxImage = "lab.test/busybox:latest"

// writeBusyboxImage writes an image in the format of docker save.
func writeBusyboxImage(t *testing.T) string {
	t.Helper()
	busybox, err := os.ReadFile("/usr/bin/busybox")
	if err != nil {
		t.Fatal(err)
	}
	layer := tarOf(t, map[string][]byte{"busybox": busybox})
	image := tarOf(t, map[string][]byte{
		"layer.tar": layer,
		"config.json": fmt.Appendf(nil, `{"os":"linux","architecture":%q,"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`,
			runtime.GOARCH, sha256.Sum256(layer)),
		"manifest.json": fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, busyboxImage),
	})
	path := filepath.Join(t.TempDir(), "busybox.tar")
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tarOf(t *testing.T, files map[string][]byte) []byte {
	t.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	var err error
	for name, content := range files {
		headerErr := writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
		_, writeErr := writer.Write(content)
		err = errors.Join(err, headerErr, writeErr)
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}
