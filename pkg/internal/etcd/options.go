// Package etcd runs the embedded etcd member.
package etcd

import (
	"flag"
	"fmt"
	"net/url"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Config is what a member needs.
type Config struct {
	Dir string
	Run rundir.Dir
	// Host is zero for a member that will never have peers.
	Host cluster.ReplicaHost
	// QuotaBytes is derived from VolumeBytes if it is 0, and that is measured if it is.
	QuotaBytes, VolumeBytes int64
	Args                    []config.Arg
}

var reserved = config.Reserved{
	config.Reserve("use --data-dir", "data-dir", "wal-dir"),
	config.Reserve("use --storage-quota", "quota-backend-bytes"),
	config.Reserve("use --verbosity", "log*", "enable-log-rotation"),
	config.Reserve("it can lose data", "unsafe-no-fsync", "force-new-cluster"),
	config.Reserve("the API server compacts etcd; use --apiserver-arg etcd-compaction-interval", "auto-compaction-*"),
	config.Reserve("Nacelle manages etcd's membership",
		"name", "initial-advertise-peer-urls", "initial-cluster*", "discovery*", "strict-reconfig-check", "max-learners"),
	config.Reserve("Nacelle manages etcd's listeners and certificates",
		"listen-*", "advertise-*", "peer-*", "client-*", "cert-file", "key-file", "trusted-ca-file", "auto-tls",
		"self-signed-*", "cipher-suites", "tls-*", "cors", "host-whitelist", "socket-*", "grpc-keepalive-*",
		"raft-*-timeout", "enable-grpc-gateway", "enable-pprof", "auth-*", "bcrypt-cost"),
}

const memberName = "nacelle"

// New checks the configuration. It opens nothing.
func New(cfg Config) (*Member, error) {
	options := embed.NewConfig()
	goFlags := flag.NewFlagSet("etcd", flag.ContinueOnError)
	options.AddFlags(goFlags)
	flags := pflag.NewFlagSet("etcd", pflag.ContinueOnError)
	flags.AddGoFlagSet(goFlags)
	options.MaxWalFiles = keptSegments
	// Requests wait while a batch is read. With etcd's 1,000 keys that can be a gibibyte.
	options.CompactionBatchLimit = 100
	if err := reserved.Apply(flags, "etcd-arg", cfg.Args); err != nil {
		return nil, err
	}

	options.Name = memberName
	options.Dir = cfg.Dir
	options.QuotaBackendBytes = -1 // see enforceQuota
	options.EnableGRPCGateway = false
	// Clients are served by our own listener, and a lone member has no peers.
	options.ListenPeerUrls, options.ListenClientUrls, options.AdvertiseClientUrls = nil, nil, nil
	options.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: "localhost:2380"}}
	if !cfg.Host.IsZero() {
		servePeers(options, cfg)
	}
	options.InitialCluster = options.InitialClusterFromName(options.Name)
	options.ZapLoggerBuilder = embed.NewZapLoggerBuilder(newLogger())
	if err := options.Validate(); err != nil {
		return nil, fmt.Errorf("--etcd-arg: %w", err)
	}
	return &Member{options: options, run: cfg.Run, quota: cfg.quota(), watches: watches{open: map[*watch]struct{}{}}}, nil
}

func servePeers(options *embed.Config, cfg Config) {
	options.Name = cfg.Host.String()
	options.MaxLearners = 2 // one that died must not keep the other out
	options.ListenPeerUrls = []url.URL{{Scheme: "https", Host: fmt.Sprintf("0.0.0.0:%d", cluster.EtcdPeerPort)}}
	options.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: fmt.Sprintf("%s:%d", cfg.Host, cluster.EtcdPeerPort)}}
	server, client := cfg.Run.Path(rundir.EtcdServer), cfg.Run.Path(rundir.EtcdClient)
	options.PeerTLSInfo = transport.TLSInfo{
		CertFile: server, KeyFile: server, ClientCertFile: client, ClientKeyFile: client,
		TrustedCAFile: cfg.Run.Path(rundir.EtcdCAs), ClientCertAuth: true,
		// etcd would check the caller's address against DNS, which lags after every restart. The CA is this tenant's alone.
		SkipClientSANVerify: true,
	}
}
