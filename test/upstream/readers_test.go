package upstream

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// informerUse matches code that asks for an informer of Secrets or ConfigMaps, or for the informer of an arbitrary resource.
var informerUse = regexp.MustCompile(`V1\(\)\.(Secrets|ConfigMaps)\(\)|\b(Secret|ConfigMap)(Index)?Informer\b|` +
	`\.New\w*(Secret|ConfigMap)Informer|(?i:informers?|factory)\.ForResource\b`)

// knownReaders are the upstream packages in the server that informerUse matches.
// pkg/internal/controlplane/sharedinformer/trim.go keeps what each of them reads.
var knownReaders = []string{
	"k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions",
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic",
	"k8s.io/apiserver/pkg/authentication/request/headerrequest",
	"k8s.io/apiserver/pkg/server/dynamiccertificates",
	"k8s.io/controller-manager/pkg/informerfactory",
	"k8s.io/kube-aggregator/pkg/client/informers/externalversions",
	"k8s.io/kubernetes/cmd/kube-controller-manager/app",
	"k8s.io/kubernetes/pkg/controller/bootstrap",
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher",
	"k8s.io/kubernetes/pkg/controller/garbagecollector",
	"k8s.io/kubernetes/pkg/controller/resourcequota",
	"k8s.io/kubernetes/pkg/controller/serviceaccount",
	"k8s.io/kubernetes/pkg/controlplane/controller/clusterauthenticationtrust",
	"k8s.io/kubernetes/pkg/controlplane/controller/legacytokentracking",
	"k8s.io/kubernetes/pkg/kubeapiserver/options",
	"k8s.io/kubernetes/pkg/scheduler",
}

// A new reader could miss data that is trimmed from the cache, or erase it by updating an object from its cached copy.
func TestTrimmedInformersHaveNoNewReader(t *testing.T) {
	listed, err := toolcache.Output(exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}}\t{{.Dir}}\t{{join .GoFiles \"\\t\"}}",
		"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"))
	want.NoError(t, err)
	var readers []string
	for line := range strings.Lines(listed) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		path := fields[0]
		if !strings.HasPrefix(path, "k8s.io/") || strings.HasPrefix(path, "k8s.io/client-go/") {
			continue
		}
		if slices.ContainsFunc(fields[2:], func(file string) bool {
			code, err := os.ReadFile(filepath.Join(fields[1], file))
			want.NoError(t, err)
			return informerUse.Match(code)
		}) {
			// Kubernetes 1.38 has moved the clients of CRDs to a module of their own.
			readers = append(readers, strings.Replace(path, "k8s.io/apiextensions-api/", "k8s.io/apiextensions-apiserver/", 1))
		}
	}
	slices.Sort(readers)
	want.Equal(t, readers, knownReaders)
}
