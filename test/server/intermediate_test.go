package server

import (
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// TestAnIntermediateWithoutItsRoot checks the warning about a supplied CA whose chain lacks its root.
func TestAnIntermediateWithoutItsRoot(t *testing.T) {
	t.Parallel()
	const warning = "is an intermediate without its root"
	root := authority.New(t, "Example Root", nil, nil)
	middle := authority.New(t, "Example Issuing", root, nil)
	own := authority.New(t, "for this cluster", middle, nil)
	s := localserver.New(t)
	s.Args = []string{"--ca-cert", s.WriteFile(t, "ca.pem", own.KeyPEM+own.CertPEM+middle.CertPEM)}
	s.Start(t)
	wantText(t, s.Nacelle(t, "status").OK(t), warning, "CN=Example Root")
	want.Equal(t, strings.Count(s.Log(t), warning), 1)

	// The warning's advice is enough.
	s.WriteFile(t, "ca.pem", own.KeyPEM+own.CertPEM+middle.CertPEM+root.CertPEM)
	s.Restart(t)
	want.Equal(t, strings.Contains(s.Nacelle(t, "status").OK(t)+s.Log(t), warning), false)
	want.Equal(t, string(s.Config(t).CAData), own.CertPEM+middle.CertPEM+root.CertPEM)
}
