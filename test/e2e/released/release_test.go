//go:build lab && long

// Package released upgrades what the last release set up to the working tree.
package released

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	releasedCommit = "20b300a5089eb01c74fa616ead6fdd609d58393e"
	// releasedName is what the release's binaries report as their version, and versionVariable is where that commit keeps it.
	releasedName    = "v0.0.1-released"
	versionVariable = "github.com/nacelle-k8s/nacelle/pkg/internal/version.release"
	releasedImage   = "lab.test/nacelle:released"
)

// release holds the paths of the released commit's files.
type release struct {
	source, nacelle, operator string
	// kubernetes is the version that it embeds.
	kubernetes string
}

func (r release) chart(name string) string { return filepath.Join(r.source, "deploy/charts", name) }

// buildRelease takes the released commit from git, and builds its binaries.
func buildRelease(t *testing.T) release {
	t.Helper()
	dir := filepath.Join(".tools", "released-"+releasedCommit)
	build := func(name string) string {
		return upstream.Program{
			Name: name + "-released", Package: "./cmd/" + name, ModuleDir: dir, Variables: []string{versionVariable + "=" + releasedName},
		}.Path(t)
	}
	r := release{source: rig.RepoPath(t, dir)}
	want.NoError(t, toolcache.Locked(r.source, func() error { return extractRelease(rig.RepoPath(t, "."), r.source) }))
	r.nacelle, r.operator = build("nacelle"), build("nacelle-operator")

	printed, err := toolcache.Output(exec.Command(r.nacelle, "version", "-o", "json"))
	want.NoError(t, err)
	var versions struct{ Kubernetes string }
	want.NoError(t, json.Unmarshal([]byte(printed), &versions))
	r.kubernetes = versions.Kubernetes
	if present := upstream.Kubernetes(t).Version; utilversion.MustParse(present).LessThan(utilversion.MustParse(r.kubernetes)) {
		t.Skipf("the release has Kubernetes %s, so a build with %s is no upgrade of it", r.kubernetes, present)
	}
	return r
}

// extractRelease writes the released commit's files to target, unless that exists.
func extractRelease(repo, target string) error {
	if _, err := os.Stat(target); err == nil {
		return nil
	}
	partial, archive := target+".partial", target+".tar"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	if _, err := toolcache.Output(exec.Command("git", "-C", repo, "archive", "--output", archive, releasedCommit)); err != nil {
		return err
	}
	if _, err := toolcache.Output(exec.Command("tar", "-C", partial, "-xf", archive)); err != nil {
		return err
	}
	return errors.Join(os.Rename(partial, target), os.Remove(archive))
}

// startHosting starts a hosting cluster with one volume. It has the release as releasedImage, and the working tree as rig.TenantImage.
func startHosting(t *testing.T, r release) *rig.Hosting {
	t.Helper()
	h := &rig.Hosting{Cluster: rig.Start(t)}
	h.Images = append(h.Images,
		images.Product(t, releasedImage, r.nacelle, r.operator), images.Product(t, rig.TenantImage, h.Binary, product.Operator(t)))
	h.Worker = h.Join(h.Machine("host"))
	h.Kubectl("create", "namespace", rig.TenantNamespace)
	h.AddVolume()
	return h
}
