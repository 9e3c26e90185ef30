package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

const upgradeCheckTimeout = time.Minute

func (s *server) serveUpgradeCheck(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), upgradeCheckTimeout)
	defer cancel()
	report, err := s.checkUpgrade(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(report) // fails only if the client has disconnected
}

// checkUpgrade finds out what would break if the server served the next minor version of Kubernetes.
func (s *server) checkUpgrade(ctx context.Context) (upgradecheck.Report, error) {
	report := upgradecheck.NewReport(version.Kubernetes, kubeflags.ServedMinor())
	s.checkNextFlags(&report)
	if err := s.checkAPICalls(ctx, &report); err != nil {
		return report, fmt.Errorf("reading the calls of APIs: %w", err)
	}
	if err := s.checkStoredObjects(ctx, &report); err != nil {
		return report, fmt.Errorf("reading the stored objects: %w", err)
	}
	if err := s.checkRoomForBackup(ctx, &report); err != nil {
		return report, fmt.Errorf("checking the room for a backup: %w", err)
	}
	for _, node := range s.listNodes() {
		report.CheckNode(node)
	}
	return report, nil
}

// checkNextFlags repeats those checks of a start whose result depends on the served version. Flags that the binary lacks have
// stopped it already.
func (s *server) checkNextFlags(report *upgradecheck.Report) {
	next := s.config
	if !report.CanServeNext() {
		report.Flags = upgradecheck.FlagsToJudge(next.APIServerArgs, next.ManagerArgs, next.SchedulerArgs)
		return
	}
	next.Cluster.KubernetesVersion = report.Next
	next, err := next.withEmulatedVersion()
	if err != nil {
		report.AddFlagProblems(emulatedVersionFlag, errors.New("the flag holds the version back; use only --kubernetes-version"))
		return
	}
	// A reserved flag can only repeat a value of the server's own, which Check doesn't know.
	isReserved := func(arg config.Arg) bool { return upstreamflags.APIServer.Refuses(arg.Name) }
	args := slices.DeleteFunc(slices.Clone(next.APIServerArgs), isReserved)
	report.AddFlagProblems("runtime-config", upstreamflags.APIServer.Check(args))
	report.AddFlagProblems("feature-gates", cmp.Or(
		errors.Join(s.nextGateProblems()...), upstreamflags.CheckGates(next.APIServerArgs, next.ManagerArgs, next.SchedulerArgs)))
}

func (c Config) gateProblemsAtNextVersion() []error {
	keepsMinCompatibility := slices.ContainsFunc(slices.Concat(c.APIServerArgs, c.ManagerArgs, c.SchedulerArgs),
		func(arg config.Arg) bool { return arg.Name == "min-compatibility-version" })
	return kubeflags.GateProblemsAt(kubeflags.ServedMinor()+1, keepsMinCompatibility)
}

// checkRoomForBackup adds a finding if the backup before the upgrade would not fit, because the server would then not start.
func (s *server) checkRoomForBackup(ctx context.Context, report *upgradecheck.Report) error {
	if !s.config.Backups.BeforeUpgrade {
		return nil
	}
	shortage, err := s.config.backupWriter().CheckRoomForUpgrade(ctx, s.wiring.backups.Server, s.etcd.Storage().FileBytes)
	if shortage != nil {
		report.Findings = append(report.Findings, upgradecheck.NewFinding(upgradecheck.Backup, "room",
			"The server takes a backup before it serves Kubernetes %s, but %s. "+
				"To upgrade without one, set --snapshot-before-upgrade=false (in the chart, backups.beforeUpgrade)",
			report.Next, strings.ReplaceAll(shortage.Error(), "\n", ". ")))
	}
	if len(s.etcd.Peers()) > 1 {
		report.Notes = append(report.Notes, "Whether the other replicas have room for the backup before the upgrade.")
	}
	return err
}

// checkAPICalls adds a finding for each API that has been called, is served, and is removed in the next version.
func (s *server) checkAPICalls(ctx context.Context, report *upgradecheck.Report) error {
	record, _, _, err := s.apiCalls.merged(ctx)
	if err != nil {
		return err
	}
	report.CallsSince = record.Since
	for _, name := range slices.Sorted(maps.Keys(record.Latest)) {
		call := record.Latest[name]
		isRemoved := apiserver.RemovedIn(call.resource()) == report.Next
		mayBeRemoved := apiserver.IsAlpha(call.Version) && !report.CanServeNext()
		if !isRemoved && !mayBeRemoved {
			continue
		}
		switch served, err := s.serves(call.resource()); {
		case err != nil:
			return err
		case served && isRemoved:
			finding := upgradecheck.NewFinding(upgradecheck.API, name,
				"Kubernetes %s removes this API, which user %q called with %q; move its clients to a newer version",
				report.Next, call.User, call.UserAgent)
			finding.LastCall = call.Time
			report.Findings = append(report.Findings, finding)
		case served:
			report.Notes = append(report.Notes, fmt.Sprintf(
				"Whether a server with Kubernetes %s has the alpha API %s, which user %q has called.", report.Next, name, call.User))
		}
	}
	return nil
}

func (s *server) serves(resource schema.GroupVersionResource) (bool, error) {
	list, err := s.client().Discovery().ServerResourcesForGroupVersion(resource.GroupVersion().String())
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.APIResources, func(served metav1.APIResource) bool { return served.Name == resource.Resource }), nil
}

// checkStoredObjects adds a finding for each kind of which some objects can't be read, or have yet to be migrated.
func (s *server) checkStoredObjects(ctx context.Context, report *upgradecheck.Report) error {
	byKind := map[string]storedObject{} // one object of each kind, and one with an error if there is any
	err := s.migration.scan(ctx, func(object storedObject) error {
		name := path.Join(object.kind.Group, object.kind.Version, strings.ToLower(object.kind.Kind))
		if earlier, found := byKind[name]; !found || earlier.err == nil && object.err != nil {
			byKind[name] = object
		}
		return nil
	})
	for _, name := range slices.Sorted(maps.Keys(byKind)) {
		switch object := byKind[name]; {
		case object.err != nil:
			report.Findings = append(report.Findings, upgradecheck.NewFinding(upgradecheck.Stored, name,
				"Objects such as %q can't be migrated: %v; run the former Nacelle and delete them, or ignore this if they are unused",
				object.key, object.err))
		case object.migrated != nil:
			s.migration.needed.Fire() // a replica that served an older version may have written it since the last migration
			report.Findings = append(report.Findings, upgradecheck.NewFinding(upgradecheck.Stored, name,
				"Objects are stored in this version, which a later Kubernetes can't read; wait until the server has migrated them"))
		case apiserver.IsAlpha(object.kind.Version) && !report.CanServeNext():
			report.Notes = append(report.Notes, fmt.Sprintf(
				"Whether a server with Kubernetes %s can read the objects that are stored as %s, an alpha version.", report.Next, name))
		}
	}
	return err
}
