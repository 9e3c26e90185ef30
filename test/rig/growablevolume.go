//go:build lab

package rig

import (
	"fmt"

	"github.com/nacelle-k8s/nacelle/test/resizer"
)

// GrowableVolumes gives a hosting cluster's claims volumes that can grow. The lab has no CSI driver, so the test plays its part.
// Each volume is a tmpfs of the claim's size on the worker, which really grows when it is mounted again with another size.
type GrowableVolumes struct {
	*resizer.Resizer
	hosting *Hosting
	paths   map[string]string
	count   int
}

// GrowableClass is the StorageClass of GrowableVolumes.
const GrowableClass = "growable"

// GrowableVolumes creates GrowableClass, which doesn't allow expansion yet.
func (h *Hosting) GrowableVolumes() *GrowableVolumes {
	h.T.Helper()
	return &GrowableVolumes{Resizer: resizer.New(h.T, h.Client, TenantNamespace, GrowableClass), hosting: h, paths: map[string]string{}}
}

// Add waits until a claim requests that many MiB, and gives it a new volume.
func (v *GrowableVolumes) Add(claim string, mebibytes int) {
	v.hosting.T.Helper()
	v.AwaitRequest(claim, fmt.Sprint(mebibytes, "Mi"))
	v.count++
	v.paths[claim] = fmt.Sprint("/var/lib/volumes/growable-", v.count)
	v.hosting.Worker.Run("mkdir", "-p", v.paths[claim])
	v.hosting.Worker.Run("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dm,mode=0755", mebibytes), "tmpfs", v.paths[claim])
	v.Provision(claim, v.paths[claim])
}

// GrowFileSystem grows the file system of a claim's volume, and doesn't report that in the claim.
func (v *GrowableVolumes) GrowFileSystem(claim string, mebibytes int) {
	v.hosting.T.Helper()
	v.hosting.Worker.Run("mount", "-o", fmt.Sprintf("remount,size=%dm", mebibytes), v.paths[claim])
}

// Grow waits until a claim requests that many MiB, grows its file system, and reports that in the claim.
func (v *GrowableVolumes) Grow(claim string, mebibytes int) {
	v.hosting.T.Helper()
	size := fmt.Sprint(mebibytes, "Mi")
	v.AwaitRequest(claim, size)
	v.GrowFileSystem(claim, mebibytes)
	v.Finish(claim, size)
}

// AwaitQuota waits until a replica's status is healthy, has a quota of that many MiB, and has each of wants. It returns the status.
func (t *Tenant) AwaitQuota(ordinal, mebibytes int, wants ...string) (status string) {
	t.T.Helper()
	t.Eventually(fmt.Sprintf("%s to have a quota of %d MiB, and to say %q", t.PodName(ordinal), mebibytes, wants), func() error {
		result := t.Nacelle(ordinal, "server", "status")
		status = result.Stdout
		return Printed(result, append(wants, fmt.Sprintf("MiB of %d MiB\n", mebibytes))...)
	})
	return status
}
