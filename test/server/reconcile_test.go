package server

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

// TestManagedObjectsComeBack checks that the sidecar restores its objects after they are deleted or edited.
func TestManagedObjectsComeBack(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	api := s.Admin(t).RESTClient()
	const core, rbac = "/api/v1/namespaces/", "/apis/rbac.authorization.k8s.io/v1/"
	objects := []struct{ path, field, edit string }{
		{core + "kube-public/configmaps/cluster-info", "data", `{"kubeconfig":"edited"}`},
		{core + "kube-system/configmaps/kubeadm-config", "data", `{"ClusterConfiguration":"edited"}`},
		{core + "kube-system/configmaps/kubelet-config", "data", `{"kubelet":null}`},
		{core + "kube-system/configmaps/nacelle-config", "data", `null`},
		{core + "default/endpoints/kubernetes", "subsets", `[]`},
		{rbac + "clusterrolebindings/kubeadm:kubelet-bootstrap", "subjects", `[{"kind":"Group","name":"system:authenticated"}]`},
		{rbac + "clusterroles/kubeadm:get-nodes", "rules", `[{"apiGroups":["*"],"resources":["*"],"verbs":["*"]}]`},
		{rbac + "namespaces/kube-public/rolebindings/kubeadm:bootstrap-signer-clusterinfo", "subjects", `[]`},
	}
	read := func(path, field string) (string, error) {
		body, err := api.Get().AbsPath(path).DoRaw(t.Context())
		if err != nil {
			return "", err
		}
		return string(decode[map[string]json.RawMessage](t, string(body))[field]), nil
	}
	original := map[string]string{}
	for _, object := range objects {
		eventually(t, object.path, func() (err error) {
			original[object.path], err = read(object.path, object.field)
			return errors.Join(err, unless(original[object.path] != "", "it has no %s", object.field))
		})
	}
	for name, damage := range map[string]func(field, edit string) *rest.Request{
		"deleted": func(string, string) *rest.Request { return api.Delete() },
		"edited": func(field, edit string) *rest.Request {
			return api.Patch(types.MergePatchType).Body(fmt.Appendf(nil, `{%q:%s}`, field, edit))
		},
		"edited and unlabelled": func(field, edit string) *rest.Request {
			return api.Patch(types.MergePatchType).Body(fmt.Appendf(nil, `{"metadata":{"labels":null},%q:%s}`, field, edit))
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, object := range objects {
				must(t, damage(object.field, object.edit).AbsPath(object.path).Do(t.Context()).Error())
			}
			for _, object := range objects {
				eventually(t, object.path, func() error {
					value, err := read(object.path, object.field)
					return errors.Join(err, unless(value == original[object.path], "got %s", value))
				})
			}
		})
	}
}

func TestRevokedAdminStaysRevoked(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	admin := s.Admin(t)
	who, err := whoAmI(t, admin)
	must(t, err)
	must(t, admin.RbacV1().ClusterRoleBindings().Delete(t.Context(), who.Groups[0], remove))
	eventually(t, "the admin to lose its rights", func() error {
		_, err := admin.CoreV1().Secrets("").List(t.Context(), list)
		return unless(apierrors.IsForbidden(err), "got %v", err)
	})
	// Ready means that the sidecar has been through all of its objects.
	s.Restart(t)
	_, err = s.Admin(t).CoreV1().Secrets("").List(t.Context(), list)
	wantForbidden(t, err, `User "admin" cannot list`)
	s.Nacelle(t, "status").OK(t)
}

func TestSecondCARestartsTheControllersInPlace(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--dns=false") // its node has no kubelet, so CoreDNS would make the status fail
	admin := s.Admin(t)
	createNode(t, admin, "node-a")
	wantDeploymentScheduled(t, admin, "before")

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "second", NotBefore: time.Now().Add(-time.Hour)}, key)
	must(t, err)
	certPEM, certErr := certutil.EncodeCertificates(cert)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	id := decode[map[string]any](t, readFile(t, s.DataDir, "identity.json"))
	id["clusterCAs"] = append(id["clusterCAs"].([]any), identityKey{Name: "second", Certificate: string(certPEM), Secret: string(keyPEM)})
	edited, err := json.Marshal(id)
	must(t, errors.Join(certErr, keyErr, err))
	must(t, os.Rename(s.WriteFile(t, "edited.json", string(edited)), filepath.Join(s.DataDir, "identity.json")))

	s.AwaitLog(t, regexp.MustCompile("Restarting the scheduler and controllers"))
	wantDeploymentScheduled(t, admin, "after")
	// The sidecar writes it after the files that restart the controllers.
	eventually(t, "the new CA in the kubeconfig", func() error {
		return unless(strings.Contains(string(s.Config(t).CAData), string(certPEM)), "it isn't there")
	})
	for _, place := range [][3]string{
		{"default", "kube-root-ca.crt", string(certPEM)},
		{"kube-public", "cluster-info", base64.StdEncoding.EncodeToString(s.Config(t).CAData)},
	} {
		eventually(t, "the new CA in "+place[1], func() error {
			found, err := admin.CoreV1().ConfigMaps(place[0]).Get(t.Context(), place[1], get)
			return errors.Join(err, unless(strings.Contains(fmt.Sprint(found.Data), place[2]), "got %v", found.Data))
		})
	}
	s.Nacelle(t, "status").OK(t)
	wantOrderlyStop(t, s)
}
