package invite

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func newInvitation(t *testing.T) Invitation {
	t.Helper()
	created, tokenErr := token.Generate()
	first, firstErr := pki.NewCA("first", time.Now())
	second, secondErr := pki.NewCA("second", time.Now())
	want.NoError(t, errors.Join(tokenErr, firstErr, secondErr))
	return Invitation{Token: created, CAs: []*x509.Certificate{first.Cert, second.Cert}, Cluster: cluster.Settings{Endpoint: cluster.Endpoint{Host: "fd00::1", Port: 443}}}
}

func TestLinesPinEveryCA(t *testing.T) {
	i := newInvitation(t)
	pins := pki.Pin(i.CAs[0]) + "," + pki.Pin(i.CAs[1])
	want.Equal(t, i.Join(), "nacelle join '[fd00::1]:443' --token "+i.Token.Reveal()+" --ca-hash "+pins)
	want.Equal(t, i.Kubeadm(), "kubeadm join '[fd00::1]:443' --token "+i.Token.Reveal()+" --discovery-token-ca-cert-hash "+pins)
}

func TestCloudInitKeepsHostileTextAsText(t *testing.T) {
	for _, mirror := range []string{"", "no", "x\nruncmd: [injected]", `'"; $(injected) #`, "{{ a }}: *b"} {
		i := newInvitation(t)
		i.Cluster.ImageMirror = mirror
		text, err := i.CloudInit()
		want.NoError(t, err)
		want.Equal(t, strings.HasPrefix(text, "#cloud-config\n"), true)
		var parsed cloudConfig
		want.NoError(t, yaml.UnmarshalStrict([]byte(text), &parsed))
		if len(parsed.Commands) != 1 || !slices.Contains(parsed.Commands[0], mirror) || strings.Contains(fmt.Sprint(parsed.Commands), i.Token.Reveal()) {
			t.Errorf("got %q, want one command with %q as an argument, and without the token", parsed.Commands, mirror)
		}
		files := map[string]string{}
		for _, file := range parsed.WriteFiles {
			want.Equal(t, file.Permissions, "0600")
			files[filepath.Base(file.Path)] = file.Content
		}
		want.Equal(t, files, map[string]string{"install.sh": installScript, "token": i.Token.Reveal() + "\n", "ca.crt": string(pki.EncodeCerts(i.CAs...))})
	}
}

func TestInstallScriptParses(t *testing.T) {
	if output, err := exec.Command("sh", "-n", "install.sh").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
