package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/hosting"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/restore"
	"github.com/nacelle-k8s/nacelle/pkg/internal/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shell"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

func declareForce(set *config.Set, force *bool) {
	config.Bool(set, force, "force", false, "set existing data aside, in DATA_DIR/replaced-TIME")
}

func newSnapshotRestore() *cobra.Command {
	var local target
	var from source
	var job restore.Restore
	var host cluster.ReplicaHost
	return withSettings(&cobra.Command{
		Use:   "restore FILE|s3://BUCKET/PATH|-",
		Short: "Make a backup the data of a server that is stopped",
		Long: "Make a backup the data of a server that is stopped, or new. Nothing is changed until the whole backup has been checked,\n" +
			"and a restore that is killed leaves the old data or the new. For a tenant of the chart, set the value restore.from instead.",
		Example: `  nacelle snapshot restore tenant.tar.gz --data-dir /srv/tenant-a
  docker run --rm -i -v tenant:/var/lib/nacelle nacelle snapshot restore - < tenant.tar.gz`,
		Args: oneBackup,
	}, "", func(set *config.Set) {
		local.declareLocal(set)
		declareForce(set, &job.Force)
		from.declareKeys(set)
		from.s3.Declare(set)
		config.Value(set, &host, "replica-host", "", "the pod's stable DNS `name`", cluster.ParseReplicaHost)
	}, func(cmd *cobra.Command, args []string) error {
		if !host.IsZero() {
			return errors.New("a tenant's pod can't restore while it runs\nSet the chart's value restore.from")
		}
		job.Dir, job.Progress = local.DataDir, cmd.ErrOrStderr()
		own, _ := local.ownIdentity(cmd.Context()) // the directory may be new, or damaged
		backup, err := from.open(cmd.Context(), args[0], own)
		if err == nil {
			err = job.Alone(cmd.Context(), backup)
		}
		if err != nil {
			return interruptible(cmd, err, "nothing was restored")
		}
		cmd.PrintErrf("Restored the cluster as it was at %s. To run it with the settings that it had:\n  %s\n",
			backup.Manifest.TakenAt.Format(time.RFC3339), shell.Line(serverLine(local.DataDir, backup.Settings)...))
		return nil
	})
}

// serverLine leaves out the defaults, and the address ranges, which the data directory remembers.
func serverLine(dir datadir.Dir, saved cluster.Settings) []string {
	line := []string{os.Args[0], "server"}
	add := func(name, value, fallback string) {
		if value != fallback {
			line = append(line, "--"+name+"="+value)
		}
	}
	add("data-dir", string(dir), string(datadir.Default()))
	if !saved.Endpoint.IsZero() {
		add("endpoint", saved.Endpoint.String(), "")
	}
	standard := saved.WithAPINames().APINames
	add("san", strings.Join(slices.DeleteFunc(saved.APINames, func(name string) bool { return slices.Contains(standard, name) }), ","), "")
	add("cluster-domain", saved.Domain, "cluster.local")
	add("tunnel", strconv.FormatBool(saved.Tunnel), "true")
	add("pod-network", strconv.FormatBool(saved.PodNetwork), "true")
	add("kube-proxy", strconv.FormatBool(saved.KubeProxy), "true")
	add("dns", strconv.FormatBool(saved.DNS), "true")
	add("image-mirror", saved.ImageMirror, "")
	add("agent-image", saved.AgentImage, "")
	add("agent-image-pull-secret", saved.AgentImagePullSecret, "")
	return line
}

// newSnapshotRestoreReplica is the chart's init container.
func newSnapshotRestoreReplica() *cobra.Command {
	var cfg server.Config
	var tenant, keysDir string
	var job restore.Replica
	return withSettings(&cobra.Command{
		Use:    "restore-replica FILE|s3://BUCKET/PATH",
		Short:  "Restore a tenant once, before its pod's other containers start",
		Hidden: true,
		Args:   oneBackup,
	}, "", func(set *config.Set) {
		declareTenant(set, &tenant)
		declareForce(set, &job.Force)
		config.Value(set, &keysDir, "keys-dir", "", "`directory` that may hold a file named key, or passphrase", config.Path)
		cfg.Declare(set)
	}, func(cmd *cobra.Command, args []string) error {
		if tenant == "" || cfg.ReplicaHost.IsZero() {
			return errNotInPod
		}
		logging.Resume() // the hosting cluster may be unreachable
		connected, err := hosting.Connect(cmd.Context(), tenant, func() {})
		if err != nil {
			return err
		}
		logging.Hold()
		cfg.Cluster.Network = cfg.Cluster.WithDefaults()
		job.Dir, job.Progress = cfg.DataDir, cmd.ErrOrStderr()
		job.Host, job.Store, job.Settings, job.Source = cfg.ReplicaHost, connected.Identity(), cfg.Cluster, args[0]
		job.Open = func(own *identity.Identity) (*snapshot.Reader, error) {
			keys, err := keysIn(keysDir)
			if err != nil {
				return nil, err
			}
			backup, err := (&source{keys: keys, s3: cfg.Snapshots.S3}).open(cmd.Context(), job.Source, own)
			if errors.Is(err, snapshot.ErrNeedsKey) {
				err = errors.New("the backup is encrypted\nPut its key or passphrase in a Secret, and name that in restore.keySecret")
			}
			return backup, err
		}
		return job.Run(cmd.Context())
	})
}

// keysIn reads a mounted Secret, which is empty once the user has deleted it.
func keysIn(dir string) (keys snapshot.Keys, err error) {
	key, passphrase := filepath.Join(dir, "key"), filepath.Join(dir, "passphrase")
	if _, missing := os.Stat(key); missing == nil {
		keys.Given, err = snapshot.ReadKeyFile(key)
	}
	if _, missing := os.Stat(passphrase); missing == nil && err == nil {
		keys.Passphrase, err = snapshot.ReadPassphrase(passphrase)
	}
	return keys, err
}
