package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// nodesPerSpare is the number of nodes of which one may be lost. In a large cluster, some machine is always down.
const nodesPerSpare = 50

// facts is one look at a control plane whose turn it is.
type facts struct {
	// plane is nil if it doesn't exist or can't be read.
	plane *api.NacelleControlPlane
	// unseen says why the control plane or its hosting cluster can't be read. The fields below are then zero.
	unseen error

	running tenant.Former
	// attempt is the ID of the attempt that the StatefulSet has.
	attempt      string
	state        tenant.State
	pods         []tenant.Pod
	hostingNodes []string
	report       status.Report
	reportErr    error

	// upToDate means that the pods have the operator's image and templates. It is known only before the rehearsal.
	upToDate  bool
	rehearsal tenant.Rehearsal
	workers   nodeupgrade.Record
	// phaseErr is the error from finding out one of the three above, or from deleting broken pods.
	phaseErr error
}

// baseline is what a control plane was like just before the first step. It was healthy, or it would have been skipped.
type baseline struct {
	// Connected and Unconnected are the nodes that were ready, with and without a tunnel. They hold sorted checksums of the names,
	// so that thousands fit into an annotation.
	Connected   []uint32 `json:"connected,omitempty"`
	Unconnected []uint32 `json:"unconnected,omitempty"`
	// Restarts is how often the pods used to restart in a time as long as the soak.
	Restarts int32 `json:"restarts,omitempty"`
	// RestartsPerHour is the same as a rate, for a control plane that stays in its soak for longer.
	RestartsPerHour float64 `json:"restartsPerHour,omitempty"`
}

func checksum(node status.Node) uint32 { return crc32.ChecksumIEEE([]byte(node.Name)) }

func newBaseline(f facts, soak time.Duration, now time.Time) baseline {
	var b baseline
	for _, node := range f.report.Nodes {
		if node.Ready && node.Tunnel {
			b.Connected = append(b.Connected, checksum(node))
		} else if node.Ready {
			b.Unconnected = append(b.Unconnected, checksum(node))
		}
	}
	slices.Sort(b.Connected)
	slices.Sort(b.Unconnected)
	var restarts float64
	for _, pod := range f.pods {
		age := max(soak, now.Sub(pod.Created), time.Second)
		restarts += float64(pod.Restarts) * soak.Seconds() / age.Seconds()
		b.RestartsPerHour += float64(pod.Restarts) / age.Hours()
	}
	b.Restarts = int32(math.Floor(restarts))
	return b
}

// restartsIn returns how often the pods used to restart in that time, or in a whole soak if that is longer.
func (b baseline) restartsIn(elapsed time.Duration) int32 {
	return max(b.Restarts, int32(min(b.RestartsPerHour*elapsed.Hours(), math.MaxInt32)))
}

// checkNodes returns an error if nodes that worked before no longer do. A node that was deleted doesn't count.
func (b baseline) checkNodes(nodes []status.Node) error {
	var lost []status.Component
	for _, node := range nodes {
		_, wasConnected := slices.BinarySearch(b.Connected, checksum(node))
		_, wasUnconnected := slices.BinarySearch(b.Unconnected, checksum(node))
		switch {
		case (wasConnected || wasUnconnected) && !node.Ready:
			lost = append(lost, status.Component{Name: node.Name, Reason: "not ready"})
		case wasConnected && !node.Tunnel:
			lost = append(lost, status.Component{Name: node.Name, Reason: "no tunnel"})
		}
	}
	if len(lost) <= (len(b.Connected)+len(b.Unconnected))/nodesPerSpare {
		return nil
	}
	return errors.New("nodes that worked before no longer do: " + status.Summarize(status.Unhealthy(lost)))
}

// checkPods returns an error unless all pods are up to date and ready.
func (f facts) checkPods() error {
	if f.state.Problem == nil && f.state.RollingOut {
		return errors.New("its pods are being replaced")
	}
	return f.state.Problem
}

// checkHealth returns an error unless the pods, the API and the server's components work.
func (f facts) checkHealth() error {
	switch {
	case f.checkPods() != nil:
		return f.checkPods()
	case f.reportErr != nil:
		return fmt.Errorf("its API doesn't answer: %w", f.reportErr)
	case !f.report.Healthy:
		return errors.New("it reports as unhealthy: " + status.Summarize(status.Unhealthy(f.report.Components)))
	}
	return nil
}

// checkAgainst returns an error if the control plane is worse than it was.
func (f facts) checkAgainst(before baseline) error {
	return cmp.Or(f.checkHealth(), before.checkNodes(f.report.Nodes))
}

// checkConfigured returns an error unless the operator has applied the present spec.
func checkConfigured(plane *api.NacelleControlPlane) error {
	configured := meta.FindStatusCondition(plane.Status.Conditions, api.Configured)
	switch {
	case configured == nil || configured.ObservedGeneration != plane.Generation:
		return errors.New("the operator has not applied its spec yet")
	case configured.Status != metav1.ConditionTrue:
		return errors.New("its spec is not applied: " + configured.Message)
	}
	return nil
}

// checkStatusCaughtUp returns an error while the control plane's status is still from before its new pods were ready. The status
// has a probe of its own, which may hang on a former pod until it times out. `nacelle fleet` and the alerts read the status, and
// would otherwise report an outage after the rollout has ended.
func checkStatusCaughtUp(plane *api.NacelleControlPlane) error {
	conditions := plane.Status.Conditions
	if meta.IsStatusConditionTrue(conditions, api.RollingOut) || meta.IsStatusConditionFalse(conditions, api.APIReady) {
		return errors.New("its status still says: " + plane.Status.Message)
	}
	return nil
}

// checkAtRest returns an error unless the control plane is healthy, and no change of it is in progress.
func (f facts) checkAtRest() error {
	if meta.IsStatusConditionTrue(f.plane.Status.Conditions, api.Upgrading) {
		return errors.New("another upgrade has not finished")
	}
	return cmp.Or(checkConfigured(f.plane), f.checkHealth())
}

func restartsByPod(pods []tenant.Pod) map[types.UID]int32 {
	restarts := map[types.UID]int32{}
	for _, pod := range pods {
		if pod.Restarts > 0 {
			restarts[pod.UID] = pod.Restarts
		}
	}
	return restarts
}

func restartsSince(before map[types.UID]int32, pods []tenant.Pod) (restarts int32) {
	for _, pod := range pods {
		restarts += pod.Restarts - before[pod.UID]
	}
	return restarts
}
