package server

import (
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// CopySettings holds those of a server's settings that a throwaway control plane runs with. It can be sent as JSON.
type CopySettings struct {
	Cluster      cluster.Settings
	CertLifetime time.Duration
	Tuning       bool
	// Each of these has the form name=value.
	APIServerArgs, ManagerArgs, SchedulerArgs, EtcdArgs []string
}

// ForCopy checks the settings as a start would that serves this cluster and version, and returns those for a copy of the
// cluster. It opens no file or connection.
func (c Config) ForCopy(id *identity.Identity, network cluster.Network, served cluster.Minor) (CopySettings, error) {
	c.Cluster.KubernetesVersion = served
	settings := c.Cluster
	settings.Network = network
	if _, err := c.newEmbedded(settings, id); err != nil {
		return CopySettings{}, err
	}
	// The reserved flags that have passed repeat this server's own values, such as its paths. A copy has others.
	unreserved := func(component *upstreamflags.Component, args []config.Arg) (texts []string) {
		for _, arg := range args {
			if arg.Name == "audit-log-path" && arg.Value != "" {
				arg.Value = "-" // the copy may not write to the file, and keeps no audit log
			}
			if !component.Refuses(arg.Name) {
				texts = append(texts, arg.String())
			}
		}
		return texts
	}
	return CopySettings{
		Cluster: c.Cluster, CertLifetime: c.CertLifetime, Tuning: c.Tuning,
		APIServerArgs: unreserved(upstreamflags.APIServer, c.APIServerArgs),
		ManagerArgs:   unreserved(upstreamflags.ControllerManager, c.ManagerArgs),
		SchedulerArgs: unreserved(upstreamflags.Scheduler, c.SchedulerArgs),
		EtcdArgs:      unreserved(upstreamflags.Etcd, c.EtcdArgs),
	}, nil
}

// MissingFlags returns those of a backup's upstream flags that these settings lack.
func (c Config) MissingFlags(recorded []datadir.UpstreamFlag) []datadir.UpstreamFlag {
	return datadir.MissingFlags(recorded, c.upstreamFlags())
}

func (s CopySettings) applyTo(cfg *Config) error {
	cfg.Cluster, cfg.Tuning = s.Cluster, s.Tuning
	cfg.CertLifetime = max(s.CertLifetime, 24*time.Hour) // nothing renews the copy's certificates
	for target, texts := range map[*[]config.Arg][]string{
		&cfg.APIServerArgs: s.APIServerArgs, &cfg.ManagerArgs: s.ManagerArgs,
		&cfg.SchedulerArgs: s.SchedulerArgs, &cfg.EtcdArgs: s.EtcdArgs,
	} {
		for _, text := range texts {
			arg, err := config.ParseArg(text)
			if err != nil {
				return err
			}
			*target = append(*target, arg)
		}
	}
	return nil
}
