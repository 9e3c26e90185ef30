//go:build lab

package backups

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
)

func TestUpgradeCheckNamesALackOfRoomForItsBackup(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	const snapshots = "/var/lib/nacelle/snapshots"
	c.Must(rig.Printed(c.Server.Shell("mkdir -p " + snapshots + " && mount -t tmpfs -o size=16k small " + snapshots)))
	c.StartServer("--snapshot-interval", "0")
	blocked := c.Server.Try(c.Binary, "upgrade", "check")
	c.Must(rig.Refused(blocked, "blocked by 1 of 1 findings"))
	c.Must(rig.Contains(blocked.Stdout, "backup/room", "the disk is too small for a backup"))
	c.Must(rig.Refused(c.Server.Try(c.Binary, "upgrade", "check", "--ignore=backup/room"), "can't be ignored"))

	t.Log("What counts is the compressed size.")
	c.Server.Run("mount", "-o", "remount,size=512k", snapshots)
	c.Must(rig.Printed(c.Server.Try(c.Binary, "upgrade", "check"), "Nothing that was checked blocks"))
}
