//go:build lab

package rig

import (
	"os"
	"path/filepath"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// CopyMetricsServerManifests writes the manifests of upstream's release to the server's host, and returns their kustomization.
func (c *Cluster) CopyMetricsServerManifests() string {
	c.T.Helper()
	module, err := upstream.Download("sigs.k8s.io/metrics-server@" + images.MetricsServerVersion)
	c.Must(err)
	for _, dir := range []string{"base", "components/release", "overlays/release"} {
		files, err := filepath.Glob(filepath.Join(module.Dir, "manifests", dir, "*.yaml"))
		c.Must(err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			c.Must(err)
			c.Server.WriteFile(filepath.Join("/tmp/manifests", dir, filepath.Base(file)), text, 0o644)
		}
	}
	return "/tmp/manifests/overlays/release"
}
