package upstream

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// mirrored lists upstream's functions that a file of ours stands in for, or depends on the details of.
// When an upgrade changes one, bring our file in line, and then note the new hash.
var mirrored = []struct{ ours, module, file, function, hash string }{
	{"apiserver/generic.go", "k8s.io/kubernetes", "pkg/controlplane/apiserver/config.go", "BuildGenericConfig", "8fdc613857d0"},
	{"apiserver/loopback.go", "k8s.io/apiserver", "pkg/server/options/serving_with_loopback.go", "applyTo", "b19e66d2a5cb"},
	{"apiserver/etcdclient.go", "k8s.io/apiserver", "pkg/storage/storagebackend/factory/etcd3.go", "newETCD3Storage", "9ffb50ecaa51"},
	{"apiserver/bootstraproles.go", "k8s.io/kubernetes", "pkg/registry/rbac/rest/storage_rbac.go", "PostStartHook", "c5c2e98ba73a"},
	{"apiserver/bootstraproles.go", "k8s.io/kubernetes", "pkg/registry/rbac/rest/storage_rbac.go", "ensureRBACPolicy", "7e86bc1ca953"},
	{"apiserver/quickhooks.go", "k8s.io/kubernetes", "pkg/registry/scheduling/rest/storage_scheduling.go", "AddSystemPriorityClasses", "001887a713ea"},
	{"apiserver/cacheclock.go", "k8s.io/apiserver", "pkg/registry/generic/registry/storage_factory.go", "StorageWithCacher", "9af4b1320c7a"},
	{"apiserver/cacheclock.go", "k8s.io/apiserver", "pkg/storage/cacher/cacher.go", "dispatchEvents", "d766c1b9f131"},
	{"informing/scheduler.go", "k8s.io/kubernetes", "pkg/scheduler/scheduler.go", "New", "4924e62e6b5f"},
	{"apiserver/leases.go", "k8s.io/kubernetes", "pkg/controlplane/apiserver/server.go", "New", "a0c343979ca1"},
	{"apiserver/routepatterns.go", "k8s.io/apiserver", "pkg/server/handler.go", "NewAPIServerHandler", "c84246cfeb2d"},
	{"controllers/policystatus.go", "k8s.io/kubernetes", "cmd/kube-controller-manager/app/validatingadmissionpolicystatus.go", "newValidatingAdmissionPolicyStatusController", "f9297a820b76"},
	{"informing/scheduler.go", "k8s.io/kubernetes", "pkg/scheduler/scheduler.go", "newPodInformer", "3037e7635024"},
	{"etcd/direct.go", "go.etcd.io/etcd/server/v3", "etcdserver/api/v3rpc/interceptor.go", "newUnaryInterceptor", "7ee9ef11a31c"},
}

func TestWhatWeMirrorIsUnchanged(t *testing.T) {
	for _, entry := range mirrored {
		dir, err := toolcache.Output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", entry.module))
		want.NoError(t, err)
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, filepath.Join(dir, entry.file), nil, 0)
		want.NoError(t, err)
		var code strings.Builder
		for _, declaration := range file.Decls {
			if function, is := declaration.(*ast.FuncDecl); is && function.Name.Name == entry.function {
				want.NoError(t, printer.Fprint(&code, files, function))
			}
		}
		hash := fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(strings.Fields(code.String()), " "))))
		if code.Len() == 0 || hash != entry.hash {
			t.Errorf("%s in %s/%s is gone or has changed, to %s; check pkg/internal/%s", entry.function, entry.module, entry.file, hash, entry.ours)
		}
	}
}
