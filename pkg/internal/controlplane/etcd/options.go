package etcd

import (
	"flag"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// Config holds the settings of a member.
type Config struct {
	Dir string
	Run rundir.Dir
	// Host is the replica's DNS name. It is zero for a single server.
	Host cluster.ReplicaHost
	// If QuotaBytes is 0, the quota is derived from VolumeBytes. If that is 0 too, the volume is measured.
	QuotaBytes, VolumeBytes int64
	Args                    []config.Arg
}

const memberName = "nacelle"

// name returns the member's name. A replica's member is named after the replica's DNS name.
func (c Config) name() string {
	if c.Host.IsZero() {
		return memberName
	}
	return c.Host.String()
}

// New validates the configuration and returns a member. It opens no file or port.
//
// Calls must not overlap, because declaring etcd's flags writes two of etcd's global variables.
func New(cfg Config) (*Member, error) {
	options := embed.NewConfig()
	flags := flagsOf(options)
	options.MaxWalFiles = keptSegments
	// Requests wait while a compaction reads a batch. With etcd's default of 1,000 keys, a batch can be a gibibyte.
	options.CompactionBatchLimit = 100
	if err := upstreamflags.Etcd.WithManagedValues(cfg.ownArgs()).Apply(flags, nil, cfg.Args); err != nil {
		return nil, err
	}
	if err := copyStreamLimit(flags, options); err != nil {
		return nil, err
	}

	options.Name = cfg.name()
	options.Dir = cfg.Dir
	options.QuotaBackendBytes = -1 // see enforceQuota
	options.EnableGRPCGateway = false
	// Clients are served by the listener that Run opens, and a single server has no peers.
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
	return &Member{
		options:     options,
		run:         cfg.Run,
		quota:       newQuotaSize(cfg),
		largeWrites: newLargeWrites(),
		watches:     watches{open: map[*watch]struct{}{}},
	}, nil
}

// flagsOf returns etcd's flags, which write to options.
func flagsOf(options *embed.Config) *pflag.FlagSet {
	goFlags := flag.NewFlagSet("etcd", flag.ContinueOnError)
	options.AddFlags(goFlags)
	flags := pflag.NewFlagSet("etcd", pflag.ContinueOnError)
	flags.AddGoFlagSet(goFlags)
	return flags
}

// ownArgs returns the etcd flags that Nacelle sets from its own settings.
func (c Config) ownArgs() []config.Arg {
	own := config.Pairs("data-dir", c.Dir, "name", c.name())
	if c.QuotaBytes > 0 {
		own = append(own, config.Arg{Name: "quota-backend-bytes", Value: strconv.FormatInt(c.QuotaBytes, 10)})
	}
	return own
}

// copyStreamLimit copies the flag max-concurrent-streams into the options. Unlike the other flags, it doesn't write to
// them; etcd's own main function copies it in the same way.
func copyStreamLimit(flags *pflag.FlagSet, options *embed.Config) error {
	limit, err := strconv.ParseUint(flags.Lookup("max-concurrent-streams").Value.String(), 10, 32)
	options.MaxConcurrentStreams = uint32(limit)
	return err
}

// NeedsStockClients reports whether a flag limits or observes etcd's gRPC traffic. Such a flag works as it does
// upstream only if the API server neither shares one connection between its resources nor calls etcd directly.
func (m *Member) NeedsStockClients() bool {
	options := m.options
	limited := options.MaxConcurrentStreams != 0 && options.MaxConcurrentStreams != embed.DefaultMaxConcurrentStreams
	slowCallsLogged := options.WarningUnaryRequestDuration != 0 &&
		options.WarningUnaryRequestDuration != embed.DefaultWarningUnaryRequestDuration
	return limited || slowCallsLogged || options.EnableDistributedTracing || options.Metrics == "extensive"
}

// LongestElection returns how long the members can take to elect a leader. Raft waits for up to twice the election timeout.
func (m *Member) LongestElection() time.Duration {
	return 2 * time.Duration(m.options.ElectionMs) * time.Millisecond
}

// servePeers configures a replica's member to talk to its peers over mutual TLS.
func servePeers(options *embed.Config, cfg Config) {
	// With room for two learners, one that has died doesn't stop the other replica from joining.
	options.MaxLearners = 2
	options.ListenPeerUrls = []url.URL{{Scheme: "https", Host: fmt.Sprintf("0.0.0.0:%d", cluster.EtcdPeerPort)}}
	options.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: fmt.Sprintf("%s:%d", cfg.Host, cluster.EtcdPeerPort)}}
	server, client := cfg.Run.Path(rundir.EtcdServer), cfg.Run.Path(rundir.EtcdClient)
	options.PeerTLSInfo = transport.TLSInfo{
		CertFile: server, KeyFile: server, ClientCertFile: client, ClientKeyFile: client,
		TrustedCAFile: cfg.Run.Path(rundir.EtcdCAs), ClientCertAuth: true,
		// etcd would check the caller's address against DNS, which lags after every restart. Skipping that is safe,
		// because no other tenant has certificates from this CA.
		SkipClientSANVerify: true,
	}
}
