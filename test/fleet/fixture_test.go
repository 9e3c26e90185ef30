package fleet

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/samplefleet"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// management is a management cluster, and a user whose $KUBECONFIG is its admin's.
type management struct {
	*samplefleet.Cluster
	server *localserver.Server
	user   *localserver.Sandbox
}

func newManagement(t *testing.T, resources ...string) *management {
	t.Helper()
	m := &management{server: localserver.Start(t), user: localserver.NewSandbox(t)}
	m.Cluster = samplefleet.Connect(t, m.server.Config(t))
	m.Install(resources...)
	m.user.Env = []string{"KUBECONFIG=" + m.kubeconfig(t, "admin", func(*clientcmdapi.Config) {})}
	return m
}

// kubeconfig writes the admin's kubeconfig with a change, and returns its path. Its cluster, user and context are named "m".
func (m *management) kubeconfig(t *testing.T, name string, change func(*clientcmdapi.Config)) string {
	t.Helper()
	admin := m.server.Config(t)
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"m": {Server: admin.Host, CertificateAuthorityData: admin.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"m": {ClientCertificateData: admin.CertData, ClientKeyData: admin.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"m": {Cluster: "m", AuthInfo: "m"}},
		CurrentContext: "m",
	}
	change(&config)
	text, err := clientcmd.Write(config)
	want.NoError(t, err)
	return m.user.WriteFile(t, name+".kubeconfig", string(text))
}

// viewerToken returns the token of an account that may only list and watch the control planes of one namespace.
func (m *management) viewerToken(t *testing.T, namespace string) string {
	t.Helper()
	ctx, viewer, create := t.Context(), metav1.ObjectMeta{Name: "viewer"}, metav1.CreateOptions{}
	_, err := m.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: viewer}, create)
	want.NoError(t, err)
	_, err = m.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: viewer, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{samplefleet.Planes}, Verbs: []string{"list", "watch"}},
	}}, create)
	want.NoError(t, err)
	_, err = m.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: viewer, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "viewer"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: "viewer"}},
	}, create)
	want.NoError(t, err)
	token, err := m.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, "viewer", &authenticationv1.TokenRequest{}, create)
	want.NoError(t, err)
	return token.Status.Token
}

// fleet runs the command with the words of args.
func (m *management) fleet(t *testing.T, args string) localserver.Result {
	t.Helper()
	return m.user.Run(t, strings.Fields("fleet "+args)...)
}

// refuses requires the exit code 1, and an error with part in it.
func refuses(t *testing.T, result localserver.Result, part string) {
	t.Helper()
	if result.ExitCode != 1 || !strings.Contains(result.Stderr, part) {
		t.Errorf("%s: got exit code %d and %q, want 1 and %q", result.Command, result.ExitCode, result.Stderr, part)
	}
}

// running is a command in the background, whose standard output and standard error go to one file.
type running struct {
	*exec.Cmd
	t    *testing.T
	path string
	read int
}

func (m *management) start(t *testing.T, args string) *running {
	t.Helper()
	output, err := os.CreateTemp(t.TempDir(), "")
	want.NoError(t, err)
	defer output.Close()
	r := &running{Cmd: m.user.Command(t, strings.Fields("fleet "+args)...), t: t, path: output.Name()}
	r.Stdout, r.Stderr = output, output
	want.NoError(t, r.Start())
	t.Cleanup(func() { _ = r.Wait() }) // it has been killed, or waited for
	return r
}

func (r *running) output() string {
	text, err := os.ReadFile(r.path)
	want.NoError(r.t, err)
	return string(text)
}

// await waits until pattern matches what has been printed since the last match, and returns the match.
func (r *running) await(pattern string) (match string) {
	r.t.Helper()
	localserver.Eventually(r.t, pattern, func() error {
		text := r.output()[r.read:]
		place := regexp.MustCompile(pattern).FindStringIndex(text)
		if place == nil {
			return fmt.Errorf("it has printed:\n%s", r.output())
		}
		match, r.read = text[place[0]:place[1]], r.read+place[1]
		return nil
	})
	return match
}

// interrupt presses Ctrl-C, and requires the exit code 0.
func (r *running) interrupt() {
	r.t.Helper()
	want.NoError(r.t, r.Process.Signal(os.Interrupt))
	want.NoError(r.t, r.Wait())
}

// address waits for the address of the page.
func (r *running) address() string { return r.await(`http://127\.0\.0\.1:\d+/[A-Z2-7]{26}/`) }

// awaitPage waits until the page has each of parts, and returns it.
func awaitPage(t *testing.T, address string, parts ...string) (page string) {
	t.Helper()
	localserver.Eventually(t, "the page", func() error {
		response, err := http.Get(address)
		want.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		want.NoError(t, err)
		page = string(body)
		for _, part := range parts {
			if !strings.Contains(page, part) {
				return fmt.Errorf("want %q in:\n%s", part, page)
			}
		}
		return nil
	})
	return page
}
