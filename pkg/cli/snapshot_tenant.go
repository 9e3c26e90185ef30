package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup/verify"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/termination"
)

// The hidden commands in this file run in Jobs beside a tenant. Charts and operators of other versions call them, so their names and
// settings must never change. They pass the settings as variables, so that an older image fails with "unknown command".

// tenantAccess holds the settings with which a Job reaches its tenant.
type tenantAccess struct {
	identityFile string
	api          cluster.Endpoint
}

func (a *tenantAccess) declare(set *config.Set) {
	config.Value(set, &a.identityFile, "tenant-identity", "", "`file` with the tenant's identity", config.Path)
	config.Value(set, &a.api, "tenant-api", "", "`host:port` of the tenant's Service", cluster.ParseEndpoint)
}

func (a *tenantAccess) load(ctx context.Context) (verify.Tenant, error) {
	if a.identityFile == "" || a.api.IsZero() {
		return verify.Tenant{}, errors.New("this command runs only in a Job that the chart or the operator has created")
	}
	id, err := identity.File(a.identityFile).Load(ctx)
	return verify.Tenant{Identity: id, API: a.api}, err
}

func newSnapshotRehearseTenant() *cobra.Command {
	var access tenantAccess
	var rehearsal verify.Rehearsal
	return withSettings(&cobra.Command{
		Use:   "rehearse-tenant",
		Short: "Try an upgrade on a copy of a running tenant",
		Long: `Download a running tenant's database, and do on it what "nacelle upgrade rehearse" does on a backup. Without --to,
the served version stays as it is. The operator runs this in a Job.`,
		Example: "  nacelle snapshot rehearse-tenant",
		Hidden:  true,
		Args:    noArgs,
	}, "", func(set *config.Set) {
		access.declare(set)
		declareRehearsal(set, &rehearsal)
	}, func(cmd *cobra.Command, _ []string) error {
		rehearsal.WorkDir, rehearsal.OnNodeDisk = string(rehearsal.Server.DataDir), true
		completeRehearsal(cmd, &rehearsal)
		tenant, err := access.load(cmd.Context())
		if err != nil {
			return err
		}
		outcome, err := rehearsal.OnTenant(cmd.Context(), tenant)
		if err != nil {
			return explainInterrupt(cmd, err, "the upgrade is not rehearsed")
		}
		fmt.Fprint(cmd.OutOrStdout(), outcome.Text())
		termination.WriteMessage(outcome.Summary())
		if !outcome.Passed {
			return errors.New(outcome.Problem)
		}
		return nil
	})
}

func newSnapshotVerifyTenant() *cobra.Command {
	var access tenantAccess
	var local target
	var job verify.Scheduled
	return withSettings(&cobra.Command{
		Use:   "verify-tenant",
		Short: "Verify a running tenant's newest scheduled backup",
		Long: `Do what "nacelle snapshot verify --scheduled" does, in a pod beside the tenant. The chart's CronJob runs this.
It succeeds if the tenant has no scheduled backup yet.`,
		Example: "  nacelle snapshot verify-tenant",
		Hidden:  true,
		Args:    noArgs,
	}, "", func(set *config.Set) {
		access.declare(set)
		local.declareLocal(set)
		backupconfig.DeclareURL(set, &job.URL)
		job.S3.Declare(set)
	}, func(cmd *cobra.Command, _ []string) error {
		followMemoryLimit()
		job.WorkDir, job.OnNodeDisk = string(local.DataDir), true
		completeJob(cmd, &job.Job, local.Dirs)
		tenant, err := access.load(cmd.Context())
		if err != nil {
			return err
		}
		job.Keys.Own = tenant.Identity
		verified, err := job.OnTenant(cmd.Context(), tenant)
		if errors.Is(err, verify.ErrNoBackup) {
			cmd.PrintErrln("Nothing was verified:", err)
			return nil
		} else if err != nil {
			return explainInterrupt(cmd, err, "the backup is not verified")
		}
		return printVerified(cmd, verified)
	})
}
