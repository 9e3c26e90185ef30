//go:build long

package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	etcdversion "go.etcd.io/etcd/api/v3/version"
	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/stock"
)

// TestImportFromAnOlderEtcd checks that the data is kept, and that etcd then runs as its own version. If it stayed at the
// snapshot's, a later etcd could not open the data.
func TestImportFromAnOlderEtcd(t *testing.T) {
	for _, minor := range []string{"3.5", "3.6"} {
		t.Run(minor, func(t *testing.T) {
			s, old := localserver.New(t), kubeadmLike{ControlPlane: prepareStock(t)}
			old.EtcdProgram = stock.OlderEtcd(t, minor)
			old.client = startStockAPI(t, old.ControlPlane)
			awaitConfigMap(t, old.client, "kube-system", "extension-apiserver-authentication")
			createSecret(t, old.client, "kept", "from etcd "+minor)
			_, err := old.client.CoreV1().ConfigMaps("kube-system").Create(t.Context(),
				&corev1.ConfigMap{ObjectMeta: named("kubeadm-config")}, create)
			must(t, err)
			must(t, os.CopyFS(s.Path("in/pki"), os.DirFS(filepath.Join(old.Dir, "pki"))))
			s.Own(t, s.Path("in"))
			s.WriteFile(t, "in/encryption.yaml", readFile(t, old.Dir, "encryption.yaml"))
			s.WriteFile(t, "in/etcd.snapshot", old.snapshot(t, 0, "10.40.0.0/16"))

			s.Run(t, importArgs()...).OK(t)
			s.Nacelle(t, "snapshot", "restore", "imported.tar.gz").OK(t)
			s.Start(t)
			wantSecret(t, s.Admin(t), "kept", "from etcd "+minor)
			own := etcdversion.Cluster(etcdversion.Version) + ".0"
			eventually(t, "etcd to store its own version", func() error {
				backup := s.Nacelle(t, "snapshot", "save", "-").OK(t)
				database := unpack(t, backup)["etcd.snapshot"]
				// bbolt stores a value right after its key.
				return unless(strings.Contains(database, "clusterVersion"+own) && strings.Contains(database, "storageVersion"+own),
					"the database is not at %s", own)
			})
		})
	}
}
