// Package apiserver runs the embedded kube-apiserver.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/upstream"
)

// Config is what is known of the API server before anything starts.
type Config struct {
	Cluster cluster.Settings
	Run     rundir.Dir
	Args    []config.Arg
	// KeptIssuers are those that an imported cluster had.
	KeptIssuers []string
}

var reserved = config.Reserved{
	upstream.LogFlags,
	config.Reserve("use --listen", "bind-address", "secure-port", "permit-*-sharing", "debug-socket-path"),
	config.Reserve("use --endpoint", "advertise-address", "external-hostname", "endpoint-reconciler-type", "kubernetes-service-node-port"),
	config.Reserve("use --service-cidr", "service-cluster-ip-range"),
	config.Reserve("use --shutdown-delay", "shutdown-*"),
	config.Reserve("use --tunnel and --dial-directly", "egress-selector-config-file", "kubelet-preferred-address-types"),
	config.Reserve("Nacelle manages the storage",
		"etcd-servers*", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix", "storage-backend", "encryption-provider-config*"),
	config.Reserve("Nacelle manages the certificates and keys",
		"cert-dir", "tls-cert-file", "tls-private-key-file", "client-ca-file", "kubelet-certificate-authority", "kubelet-client-*",
		"proxy-client-*", "requestheader-*", "service-account-key-file", "service-account-signing-*"),
	config.Reserve("joining and node isolation depend on it",
		"anonymous-auth", "enable-bootstrap-token-auth", "authorization-mode", "authorization-config", "admission-control"),
}

// defaultArgs come before the user's, which replace a value or add to a list.
func defaultArgs(cfg Config) []config.Arg {
	file := cfg.Run.Path
	return config.Pairs(
		"advertise-address", cfg.Cluster.Forwarder().Addr().String(),
		"endpoint-reconciler-type", "none", // the sidecar publishes the forwarder
		"service-cluster-ip-range", cfg.Cluster.Services.String(),
		"allow-privileged", "true",
		"shutdown-watch-termination-grace-period", "500ms",

		"tls-cert-file", file(rundir.Serving),
		"tls-private-key-file", file(rundir.Serving),
		"client-ca-file", file(rundir.ClusterCAs),
		"enable-bootstrap-token-auth", "true",
		"authorization-mode", "Node,RBAC",
		"enable-admission-plugins", "NodeRestriction",
		"service-account-jwks-uri", issuer(cfg.Cluster)+"/openid/v1/jwks",

		"etcd-servers", "https://127.0.0.1", // the port is known once etcd runs
		"etcd-cafile", file(rundir.EtcdCAs),
		"etcd-certfile", file(rundir.EtcdClient),
		"etcd-keyfile", file(rundir.EtcdClient),
		"encryption-provider-config", file(rundir.EncryptionConfig),

		// Names, unlike private addresses, are unique, and a node can get a certificate for no name but its own.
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

// issuer doesn't depend on the endpoint, so pods' tokens outlast a change of it.
func issuer(settings cluster.Settings) string {
	return "https://kubernetes.default.svc." + settings.Domain
}

// New sets the flags. It opens nothing.
func New(cfg Config) (*Server, error) {
	opts := options.NewServerRunOptions()
	flags := upstream.Flatten(opts.Flags())
	if err := errors.Join(config.SetFlags(flags, defaultArgs(cfg)), reserved.Apply(flags, "apiserver-arg", cfg.Args)); err != nil {
		return nil, err
	}
	// The first issuer signs. Ours stays on the list, so that its tokens keep working.
	accounts := opts.Authentication.ServiceAccounts
	for _, known := range append(slices.Clone(cfg.KeptIssuers), issuer(cfg.Cluster)) {
		if !slices.Contains(accounts.Issuers, known) {
			accounts.Issuers = append(accounts.Issuers, known)
		}
	}
	held := &credentials{encryption: encryption{path: cfg.Run.Path(rundir.EncryptionConfig)}}
	opts.ServiceAccountIssuer, accounts.ExternalPublicKeysGetter = &held.accountKeys, &held.accountKeys
	return &Server{config: cfg, flags: opts, credentials: held}, nil
}

// Validate checks the flags against each other. Feature gates must have been applied.
func (s *Server) Validate(ctx context.Context) (err error) {
	if s.options, err = s.flags.Complete(ctx); err != nil {
		return fmt.Errorf("--apiserver-arg: %w", err)
	}
	var problems []error
	for _, err := range append(s.options.Validate(), s.checkLateFlags()...) {
		problems = append(problems, fmt.Errorf("--apiserver-arg: %w", err))
	}
	return errors.Join(problems...)
}
