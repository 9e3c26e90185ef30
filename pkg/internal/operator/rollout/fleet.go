package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/serverstatus"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

const (
	fieldManager = "nacelle-rollout"
	// lookTimeout limits one look at a control plane.
	lookTimeout = 30 * time.Second
	// nodesLifetime is how long the nodes of a pending control plane are remembered. They are read again before its first step.
	nodesLifetime = 10 * time.Minute
	// searchTime is how long a pass may spend on finding the nodes of pending control planes.
	searchTime = 2 * time.Second
)

var errServerTooOld = errors.New("its server can't upgrade the workers; run `sudo nacelle upgrade` on each")

// Site is a control plane's objects in its hosting cluster.
type Site struct {
	*tenant.Tenant
	// Cluster is the address of the hosting cluster, or "" for the operator's own.
	Cluster string
	// Connect returns a client for the control plane's API.
	Connect func(context.Context) (*remote.Connection, error)
	// RequestFor returns what would be applied for a spec.version.
	RequestFor func(ctx context.Context, version string) (tenant.Request, error)
	Close      func()
}

// nodesOf returns the nodes that the pods are on, under names that are unique among hosting clusters.
func (s *Site) nodesOf(pods []tenant.Pod) (nodes []string) {
	for _, pod := range pods {
		if pod.Node != "" {
			nodes = append(nodes, strings.TrimPrefix(strings.TrimPrefix(s.Cluster, "https://")+"/"+pod.Node, "/"))
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

type seenNodes struct {
	names []string
	at    time.Time
}

// liveFleet is the fleet of one pass in real clusters.
type liveFleet struct {
	*Controller
	ctx     context.Context
	rollout settings
	memory  *memory
	// searched is the time that this pass has spent in hostingNodes.
	searched time.Duration
}

func (l *liveFleet) now() time.Time { return time.Now() }

func (l *liveFleet) write(plane *api.NacelleControlPlane, next record) error {
	if next.Phase != api.TenantGoingBack { // no change of the rollout forbids that
		if err := l.checkUnchanged(l.ctx); err != nil {
			return err
		}
	}
	return l.writeRecord(l.ctx, plane, next)
}

// checkUnchanged returns an error if the rollout was edited or deleted during the pass, which may have waited long for its looks.
func (l *liveFleet) checkUnchanged(ctx context.Context) error {
	latest := &api.NacelleRollout{}
	if err := l.Live.Get(ctx, client.ObjectKeyFromObject(l.rollout.NacelleRollout), latest); err != nil {
		return err
	}
	if latest.UID != l.rollout.UID || latest.Generation != l.rollout.Generation || latest.DeletionTimestamp != nil {
		return errors.New("the rollout has just changed")
	}
	return nil
}

// writeRecord stores the record, unless the spec or the record has changed since the control plane was read.
func (c *Controller) writeRecord(ctx context.Context, read *api.NacelleControlPlane, next record) error {
	latest := &api.NacelleControlPlane{}
	if err := c.Live.Get(ctx, client.ObjectKeyFromObject(read), latest); err != nil {
		return err
	}
	if latest.UID != read.UID || latest.Generation != read.Generation || isPaused(latest) ||
		latest.Annotations[annotation] != read.Annotations[annotation] {
		return errors.New("the control plane has just changed")
	}
	changed := latest.DeepCopy()
	next.put(changed)
	return c.Live.Patch(ctx, changed, client.MergeFromWithOptions(latest, client.MergeFromWithOptimisticLock{}),
		client.FieldOwner(fieldManager))
}

func (l *liveFleet) hostingNodes(plane *api.NacelleControlPlane) ([]string, bool) {
	if seen := l.memory.nodes[client.ObjectKeyFromObject(plane)]; time.Since(seen.at) < nodesLifetime {
		return seen.names, true
	}
	if l.searched > searchTime {
		return nil, false
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(l.ctx, remote.Timeout)
	defer cancel()
	var nodes []string
	if site, pods, err := l.openWithPods(ctx, plane.DeepCopy()); err == nil { // otherwise its turn will report the error
		nodes = site.nodesOf(pods)
		site.Close()
	}
	l.searched += time.Since(began)
	l.rememberNodes(plane, nodes)
	return nodes, true
}

func (l *liveFleet) rememberNodes(plane *api.NacelleControlPlane, nodes []string) {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	l.memory.nodes[client.ObjectKeyFromObject(plane)] = seenNodes{names: nodes, at: time.Now()}
}

func (l *liveFleet) openWithPods(ctx context.Context, plane *api.NacelleControlPlane) (*Site, []tenant.Pod, error) {
	site, err := l.Open(ctx, plane)
	if err != nil {
		return nil, nil, err
	}
	var pods []tenant.Pod
	if site.Exists() {
		pods, err = site.Pods(ctx)
	} else {
		err = errors.New("it has no StatefulSet")
	}
	if err != nil {
		site.Close()
		return nil, nil, err
	}
	return site, pods, nil
}

func (l *liveFleet) look(entry api.RolloutTenant) facts {
	ctx, cancel := context.WithTimeout(l.ctx, lookTimeout)
	defer cancel()
	plane := &api.NacelleControlPlane{}
	if err := l.Live.Get(ctx, keyOf(entry), plane); apierrors.IsNotFound(err) || err == nil && !l.Manages(plane) {
		return facts{}
	} else if err != nil {
		return facts{unseen: err}
	}
	if plane.Spec.Type != api.Hosted { // another control plane has taken its name
		return facts{}
	}
	if whyNotNow(plane) != "" || plane.DeletionTimestamp != nil {
		return facts{plane: plane}
	}
	site, pods, err := l.openWithPods(ctx, plane)
	if err != nil {
		return facts{plane: plane, unseen: err}
	}
	defer site.Close()
	f := facts{
		plane: plane, running: site.Running(), attempt: site.Attempt(), state: site.State(ctx),
		pods: pods, hostingNodes: site.nodesOf(pods),
	}
	if len(pods) < int(site.Replicas()) || slices.ContainsFunc(pods, func(pod tenant.Pod) bool { return pod.Node == "" }) {
		// A pod that is being replaced is on no node, and is likely to return to the one that it was on.
		f.hostingNodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.hostingNodes, entry.HostingNodes))))
	}
	l.rememberNodes(plane, f.hostingNodes)

	var server *remote.Connection
	if server, f.reportErr = site.Connect(ctx); f.reportErr == nil {
		f.report, f.reportErr = serverstatus.Fetch(ctx, server)
	}
	switch taken, _ := l.rollout.ownRecord(plane, entry.Phase); {
	case taken.ID == "":
		update := site.Update(ctx, plane.Spec, f.state)
		f.upToDate = !update.OldTemplate && update.AppliedImage == update.WantedImage
	case taken.rehearses(plane, l.ImageFor(l.rollout.versionFor(plane))) && f.checkAtRest() == nil:
		var request tenant.Request
		if request, f.phaseErr = site.RequestFor(ctx, l.rollout.versionFor(plane)); f.phaseErr == nil {
			f.rehearsal, f.phaseErr = site.Rehearse(ctx, request, taken.ID)
		}
	case taken.Phase == api.TenantReplacingImage:
		_ = site.EndRehearsal(ctx) // the release tries again, and reports an error
	case taken.Phase == api.TenantGoingBack && f.attempt != taken.ID:
		f.phaseErr = site.DeleteBrokenPods(ctx, pods)
	case taken.Phase == api.TenantUpgradingNodes && !l.rollout.Spec.SkipWorkers && f.reportErr == nil && len(f.report.Nodes) > 0:
		f.workers, f.phaseErr = l.followWorkers(ctx, server, taken, plane.Spec.Hosted.Cluster)
	}
	return f
}

// followWorkers returns the progress of the workers' upgrade. It first asks for one as `nacelle upgrade nodes` does, if it hasn't.
func (l *liveFleet) followWorkers(
	ctx context.Context, server *remote.Connection, taken record, settings api.ClusterSettings,
) (nodeupgrade.Record, error) {
	workers, err := nodeupgrade.Read(ctx, server)
	if err != nil || taken.AskedWorkers || workers.Request.ID == taken.ID {
		return workers, err
	}
	if served, err := cluster.FetchSettings(ctx, server); err != nil || !served.NodeUpgrades {
		return workers, cmp.Or(err, errServerTooOld)
	}
	request := nodeupgrade.Request{ID: taken.ID, Options: nodeupgrade.Options{
		MaxUnavailable: int(max(settings.WorkerMaxUnavailable, 1)),
		DrainTimeout:   metav1.Duration{Duration: nodeupgrade.DefaultDrainTimeout},
		ReadyTimeout:   metav1.Duration{Duration: nodeupgrade.DefaultReadyTimeout},
	}}
	if err := l.checkUnchanged(ctx); err != nil {
		return workers, err
	}
	if err := nodeupgrade.Submit(ctx, server, request); err != nil {
		return workers, err
	}
	workers.Request = request
	return workers, nil
}
