package tenant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// checkExtraArgs refuses upstream flags that would make the server exit. checkFiles checks the files that the flags name.
func (t *Tenant) checkExtraArgs(ctx context.Context, spec api.ControlPlaneSpec, next *revision) error {
	network, err := next.network()
	if err != nil {
		return err
	}
	// A user may set a flag that Nacelle reserves, but only to the value that the chart's server uses anyway.
	shared := config.Pairs("v", strconv.Itoa(int(spec.Hosted.Cluster.Verbosity)), "service-cluster-ip-range", network.Services.String())
	apiServer := upstreamflags.APIServer.WithManagedValues(shared).
		WithManagedValues(config.Pairs(
			"bind-address", "0.0.0.0",
			"secure-port", strconv.Itoa(cluster.DefaultPort),
			"external-hostname", next.Endpoint.Host,
			"shutdown-delay-duration", "5s",
		))
	manager := upstreamflags.ControllerManager.WithManagedValues(shared).WithManagedValues(
		config.Pairs("cluster-cidr", network.Pods.String()))
	etcd := upstreamflags.Etcd
	if quota, err := config.Size("0")(string(spec.Hosted.Storage.Quota)); err == nil { // it fails if no quota is set
		etcd = etcd.WithManagedValues(config.Pairs("quota-backend-bytes", strconv.FormatInt(quota, 10)))
	}

	extra := spec.Hosted.ExtraArgs
	served := spec.Hosted.KubernetesVersion
	if next.Upgrade.Served != 0 {
		served = next.Upgrade.Served.String()
	}
	if served != "" && served != cluster.MinorOf(spec.Version).String() {
		// The server adds this flag too. It decides which feature gates may be set.
		for _, args := range []*[]api.Argument{&extra.APIServer, &extra.ControllerManager, &extra.Scheduler} {
			*args = append([]api.Argument{api.Argument("emulated-version=" + served)}, *args...)
		}
	}
	apiServerArgs, apiServerErr := checkArgs("apiserver", extra.APIServer, apiServer, spec.Version)
	managerArgs, managerErr := checkArgs("controllerManager", extra.ControllerManager, manager, spec.Version)
	schedulerArgs, schedulerErr := checkArgs("scheduler", extra.Scheduler, upstreamflags.Scheduler.WithManagedValues(shared), spec.Version)
	_, etcdErr := checkArgs("etcd", extra.Etcd, etcd, spec.Version)
	if err := errors.Join(apiServerErr, managerErr, schedulerErr, etcdErr); err != nil {
		return err
	}
	if isOwnMinorVersion(spec.Version) {
		if err := upstreamflags.CheckGates(apiServerArgs, managerArgs, schedulerArgs); err != nil {
			return fmt.Errorf("hosted.extraArgs: %w", err)
		}
	}
	if imported, known := t.importedManagerArgs(ctx, spec.Hosted.Restore.From); known {
		if err := upstreamflags.CheckNodeRanges(imported, managerArgs, network.Pods); err != nil {
			return fmt.Errorf("hosted.cluster.podCIDR and hosted.extraArgs.controllerManager: %w", err)
		}
	}
	return nil
}

// importedManagerArgs returns the controller-manager flags that an imported cluster has stored in its identity. known is
// false while a backup is still to be restored. It is also false if the identity can't be read, because that must not block
// a change that fixes the identity.
func (t *Tenant) importedManagerArgs(ctx context.Context, restore string) (args []config.Arg, known bool) {
	id, err := t.KnownIdentity(ctx)
	isRestored := restore == "" || id != nil && slices.Contains(id.RestoredFrom, restore)
	return id.ImportedManagerArgs(), err == nil && isRestored
}

// checkArgs parses and checks the flags of one component. It accepts unknown flags if the tenant runs another minor version
// of Kubernetes than the operator, because that version may have flags that the operator does not know.
func checkArgs(field string, texts []api.Argument, component *upstreamflags.Component, kubernetes string) ([]config.Arg, error) {
	var args []config.Arg
	var problems []error
	for _, text := range texts {
		arg, err := config.ParseArg(strings.TrimSpace(string(text)))
		if err != nil {
			problems = append(problems, err)
			continue
		}
		args = append(args, arg)
	}
	if isOwnMinorVersion(kubernetes) {
		problems = append(problems, component.Check(args))
	} else {
		problems = append(problems, component.CheckForOtherVersion(args))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, fmt.Errorf("hosted.extraArgs.%s: %w", field, err)
	}
	return args, nil
}

// isOwnMinorVersion reports whether a version of Kubernetes differs from the operator's at most in its patch number.
func isOwnMinorVersion(kubernetes string) bool {
	asked, err := utilversion.ParseMajorMinor(kubernetes)
	return err == nil && asked.EqualTo(utilversion.MustParseMajorMinor(version.Kubernetes))
}
