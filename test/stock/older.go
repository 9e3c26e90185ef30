package stock

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// OlderVersion is the release of Kubernetes that `test/install-tool.sh kubeadm` installs.
const OlderVersion = "1.34.3"

// Older returns the path of a server or node program of OlderVersion, such as kubeadm or kube-proxy.
func Older(t testing.TB, name string) string {
	t.Helper()
	root, err := toolcache.RepoRoot()
	want.NoError(t, err)
	path := filepath.Join(root, ".tools", "kubeadm-"+OlderVersion, "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v\nRun test/install-tool.sh kubeadm", err)
	}
	return path
}

// OlderEtcd builds etcd "3.5" or "3.6", at the release that the module in the folder of that name selects.
func OlderEtcd(t testing.TB, minor string) string {
	t.Helper()
	return upstream.Program{Name: "etcd-" + minor, Package: "go.etcd.io/etcd/server/v3", ModuleDir: "test/stock/etcd-" + minor}.Path(t)
}
