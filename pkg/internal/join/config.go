package join

import (
	"errors"
	"fmt"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

// Config is every setting of `nacelle join`.
type Config struct {
	worker.Config
	Token         token.Token
	TokenFile     string
	Pins          []string
	Foreground    bool
	IgnoredChecks []string
}

// The names by which --ignore-preflight waives a check.
var waivableChecks = []string{"runc", "cni", "iptables", "cgroups", "modules", "ports", "kubeadm", "address", "clock", "version"}

// Declare ties the settings to set.
func (c *Config) Declare(set *config.Set) {
	c.Config.Declare(set)
	config.Value(set, &c.Token, "token", "", "bootstrap `token`, from nacelle token create", token.Parse)
	config.Value(set, &c.TokenFile, "token-file", "", "`file` that holds the token, which keeps it out of the process list", config.Path)
	config.List(set, &c.Pins, "ca-hash", "`sha256:HASH` of the cluster CA's public key", pki.ParsePin)
	config.Bool(set, &c.Foreground, "foreground", false, "run the agent here, and install neither the binary nor a systemd unit")
	config.List(set, &c.IgnoredChecks, "ignore-preflight", "`names` of preflight checks to waive", config.OneOf(waivableChecks...))
}

// loadToken is called only when a token is needed, so that a joined machine doesn't depend on its file.
func (c *Config) loadToken() (token.Token, error) {
	switch {
	case !c.Token.IsZero():
		return c.Token, nil
	case c.TokenFile == "":
		return token.Token{}, errors.New("a token is needed: set --token or --token-file; `nacelle token create` on the server prints the whole line")
	}
	data, err := config.ReadSmallFile(c.TokenFile)
	if err != nil {
		return token.Token{}, fmt.Errorf("--token-file: %w", err)
	}
	parsed, err := token.Parse(string(data))
	if err != nil {
		return token.Token{}, fmt.Errorf("--token-file %s: %w", c.TokenFile, err)
	}
	return parsed, nil
}
