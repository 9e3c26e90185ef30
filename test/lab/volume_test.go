//go:build linux && lab

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestPowerLossDropsOnlyUnsyncedWrites(t *testing.T) {
	h := New(t).Host("host")
	v := h.AddVolume("/data", 64<<20)
	h.Run("sh", "-ec", "echo old >/data/overwritten; echo kept >/data/synced; sync /data/overwritten /data/synced /data")
	h.Run("sh", "-ec", "echo new | dd of=/data/overwritten conv=notrunc; echo lost >/data/unsynced")
	expect(t, "before the loss", h.Run("cat", "/data/synced", "/data/overwritten", "/data/unsynced"), "kept\nnew\nlost\n")

	h.Reboot()
	expect(t, "synced", h.Run("cat", "/data/synced"), "kept\n")
	expect(t, "overwritten", h.Run("cat", "/data/overwritten"), "old\n")
	expect(t, "unsynced", h.Try("cat", "/data/unsynced").Stdout, "")

	h.PowerOff()
	v.Erase()
	h.Boot()
	expect(t, "a file after erasing", h.Exists("/data/synced"), false)
}

func TestFullAndStalledVolumes(t *testing.T) {
	var backingFile string
	t.Run("faults", func(t *testing.T) {
		h := New(t).Host("host")
		v := h.AddVolume("/data", 64<<20)
		backingFile = filepath.Join("/sys/block", filepath.Base(v.device.Name()), "loop/backing_file")
		expect(t, "attached", exists(backingFile), true)
		write := []string{"dd", "if=/dev/zero", "of=/data/file", "bs=64k", "count=1", "conv=fsync"}

		v.Fill(0)
		expect(t, "refused for want of space", strings.Contains(h.Try(write...).Stderr, "No space left on device"), true)
		v.Unfill()
		h.Run(write...)

		v.Stall()
		writer := h.Start(write...)
		awaitText(t, "State:\tD", func() string {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", writer.PID))
			return string(status)
		})
		time.Sleep(time.Second)
		expect(t, "written during the stall", writer.Exited(), false)
		v.Resume()
		expect(t, "the writer's exit code", writer.Wait(), 0)

		v.Stall() // the end of the test must cope with this
		h.Start(write...)
	})
	Eventually(t, time.Minute, "the loop device to be detached", func() error {
		// Another lab may have it by now, but then its file still exists.
		if name, _ := os.ReadFile(backingFile); strings.Contains(string(name), "(deleted)") {
			return fmt.Errorf("it still holds %s", name)
		}
		return nil
	})
}
