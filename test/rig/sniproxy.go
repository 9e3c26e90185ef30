//go:build lab

package rig

import (
	"fmt"
	"strings"

	"github.com/nacelle-k8s/nacelle/test/lab"
)

// StartSNIProxy runs HAProxy on the host's port 443. It passes TLS through to
// the address that routes has for the client's server name, and drops every other connection.
func (a *API) StartSNIProxy(host *lab.Host, routes map[string]string) {
	a.T.Helper()
	var rules, backends strings.Builder
	for name, address := range routes {
		fmt.Fprintf(&rules, "  use_backend %s if { req.ssl_sni -i %[1]s }\n", name)
		fmt.Fprintf(&backends, "backend %s\n  server only %s\n", name, address)
	}
	host.WriteFile("/etc/sni.cfg", []byte(`global
  maxconn 1000
defaults
  mode tcp
  timeout connect 5s
  timeout client 1h
  timeout server 1h
frontend sni
  bind :443
  tcp-request inspect-delay 5s
  tcp-request content accept if { req.ssl_hello_type 1 }
`+rules.String()+backends.String()), 0o644)
	host.Start("haproxy", "-db", "-f", "/etc/sni.cfg")
	a.Eventually("the SNI proxy to listen", func() error { return Contains(host.Run("ss", "-ltn"), ":443") })
}
