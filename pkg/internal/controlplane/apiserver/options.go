// Package apiserver runs kube-apiserver inside the process, built from upstream's constructors. Package server uses it:
// it calls New to set the flags, Validate to check them, and Run to serve. chain.go shows how the server is put together.
package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/server/flagz"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	"k8s.io/kubernetes/pkg/kubeapiserver/authorizer/modes"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// Config holds the API server's settings that are known before anything starts.
type Config struct {
	Cluster cluster.Settings
	Run     rundir.Dir
	Args    []config.Arg
	// ImportedIssuers are the service account issuers that an imported cluster had.
	ImportedIssuers []string
	// Tuning turns on the optional speed-ups of package tuning.
	Tuning bool
}

// defaultArgs returns Nacelle's values for kube-apiserver's flags.
// The user's flags are applied after them, and replace a value or add to a list.
func defaultArgs(cfg Config) []config.Arg {
	file := cfg.Run.Path
	return config.Pairs(
		"advertise-address", cfg.Cluster.Forwarder().Addr().String(),
		"external-hostname", cmp.Or(cfg.Cluster.Endpoint.Host, "localhost"),
		"endpoint-reconciler-type", "none", // the sidecar writes the endpoints of the kubernetes Service
		"service-cluster-ip-range", cfg.Cluster.Services.String(),
		"allow-privileged", "true",
		"shutdown-watch-termination-grace-period", "500ms",

		"cert-dir", string(cfg.Run),
		"tls-cert-file", file(rundir.Serving),
		"tls-private-key-file", file(rundir.Serving),
		"client-ca-file", file(rundir.ClusterCAs),
		"enable-bootstrap-token-auth", "true",
		"enable-admission-plugins", "NodeRestriction",

		"etcd-servers", "https://127.0.0.1", // a placeholder, replaced once etcd runs and its port is known
		"etcd-cafile", file(rundir.EtcdCAs),
		"etcd-certfile", file(rundir.EtcdClient),
		"etcd-keyfile", file(rundir.EtcdClient),
		"encryption-provider-config", file(rundir.EncryptionConfig),

		// The node's name comes first. Unlike a private address it is unique, and a node can get a certificate only for its own name.
		"kubelet-preferred-address-types", "Hostname,InternalIP,ExternalIP",
		"kubelet-certificate-authority", file(rundir.ClusterCAs),
		"kubelet-client-certificate", file(rundir.KubeletClient),
		"kubelet-client-key", file(rundir.KubeletClient),

		"proxy-client-cert-file", file(rundir.FrontProxy),
		"proxy-client-key-file", file(rundir.FrontProxy),
		"requestheader-client-ca-file", file(rundir.FrontProxyCAs),
		"requestheader-allowed-names", cluster.FrontProxyUser,
		"requestheader-username-headers", "X-Remote-User",
		"requestheader-group-headers", "X-Remote-Group",
		"requestheader-extra-headers-prefix", "X-Remote-Extra-",
	)
}

// issuer returns the default issuer of service account tokens.
// It doesn't depend on the endpoint, so pods' tokens stay valid when the endpoint changes.
func issuer(settings cluster.Settings) string {
	return "https://kubernetes.default.svc." + settings.Domain
}

// jwksURI returns the URL of the issuer's public keys. It returns "" for an issuer that isn't an HTTPS URL,
// because upstream publishes no keys for such an issuer.
func jwksURI(issuer string) string {
	if !strings.HasPrefix(issuer, "https://") {
		return ""
	}
	return strings.TrimSuffix(issuer, "/") + serviceaccount.JWKSPath
}

// New returns a Server whose flags are set from cfg. It opens no file or connection.
func New(cfg Config) (*Server, error) {
	opts := options.NewServerRunOptions()
	groups := opts.Flags()
	if err := upstreamflags.APIServer.Apply(kubeflags.Flatten(groups), defaultArgs(cfg), cfg.Args); err != nil {
		return nil, err
	}
	opts.Flagz = flagz.NamedFlagSetsReader{FlagSets: groups}
	// The default authorization modes are not in defaultArgs, because the user's list would be added to them,
	// and they can't be combined with an authorization config file.
	authorization := opts.Authorization
	if len(authorization.Modes) == 0 && authorization.AuthorizationConfigurationFile == "" {
		authorization.Modes = []string{modes.ModeNode, modes.ModeRBAC}
	}
	// The first issuer is the one in new tokens. The default issuer always stays on the list, so that its tokens keep working.
	accounts := opts.Authentication.ServiceAccounts
	for _, known := range append(slices.Clone(cfg.ImportedIssuers), issuer(cfg.Cluster)) {
		if !slices.Contains(accounts.Issuers, known) {
			accounts.Issuers = append(accounts.Issuers, known)
		}
	}
	if accounts.JWKSURI == "" {
		accounts.JWKSURI = jwksURI(accounts.Issuers[0])
	}
	creds := &credentials{encryption: encryption{path: cfg.Run.Path(rundir.EncryptionConfig)}}
	opts.ServiceAccountIssuer, accounts.ExternalPublicKeysGetter = creds.accountKeys.tokenGenerator(), &creds.accountKeys
	return &Server{
		config: cfg, flags: opts, credentials: creds, warnings: upstreamflags.APIServer.Warnings(cfg.Args), built: make(chan struct{}),
	}, nil
}

// Validate checks the flags against each other, and loads the files that they name. Call kubeflags.ApplyFeatureGates first.
func (s *Server) Validate(ctx context.Context) error {
	completed, err := s.flags.Complete(ctx)
	if err != nil {
		return fmt.Errorf("--apiserver-arg: %w", err)
	}
	s.options = completed
	var problems []error
	for _, err := range append(s.options.Validate(), s.checkLateFlags()...) {
		problems = append(problems, fmt.Errorf("--apiserver-arg: %w", err))
	}
	return errors.Join(problems...)
}

// Warnings returns a line for each flag that is allowed, but can lock out Nacelle's own clients or workers.
// Call it only after Validate has passed.
func (s *Server) Warnings() []string { return s.warnings }

func (s *Server) addWarning(flag, text string) {
	s.warnings = append(s.warnings, upstreamflags.APIServer.Warning(flag, text))
}
