// Package etcd runs the embedded etcd member.
package etcd

import (
	"flag"
	"fmt"
	"net/url"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Config is what a member needs.
type Config struct {
	Dir        string
	Run        rundir.Dir
	QuotaBytes int64
	Args       []config.Arg
}

var reserved = config.Reserved{
	config.Reserve("use --data-dir", "data-dir", "wal-dir"),
	config.Reserve("use --storage-quota", "quota-backend-bytes"),
	config.Reserve("use --verbosity", "log*", "enable-log-rotation"),
	config.Reserve("it can lose data", "unsafe-no-fsync", "force-new-cluster"),
	config.Reserve("the API server compacts etcd; use --apiserver-arg etcd-compaction-interval", "auto-compaction-*"),
	config.Reserve("Nacelle manages etcd's membership",
		"name", "initial-advertise-peer-urls", "initial-cluster*", "discovery*", "strict-reconfig-check"),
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
	if err := reserved.Apply(flags, "etcd-arg", cfg.Args); err != nil {
		return nil, err
	}

	options.Name = memberName
	options.Dir = cfg.Dir
	options.QuotaBackendBytes = cfg.QuotaBytes
	options.EnableGRPCGateway = false
	// A lone member has no peers, and clients are served by our own listener.
	options.ListenPeerUrls, options.ListenClientUrls, options.AdvertiseClientUrls = nil, nil, nil
	options.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: "localhost:2380"}}
	options.InitialCluster = options.InitialClusterFromName(memberName)
	options.ZapLoggerBuilder = embed.NewZapLoggerBuilder(newLogger())
	if err := options.Validate(); err != nil {
		return nil, fmt.Errorf("--etcd-arg: %w", err)
	}
	return &Member{options: options, run: cfg.Run}, nil
}
