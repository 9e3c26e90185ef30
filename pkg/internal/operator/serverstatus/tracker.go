package serverstatus

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

const (
	// keptFor is for how many requests a replica's answer counts, if only other replicas answer them.
	keptFor = 20
	// storedKeptFor is the same for the stored status, which stands in for the replicas after the operator has restarted.
	storedKeptFor = 6
)

// Tracker follows the reports of one tenant. Its zero value is ready to use.
//
// The operator can't choose which replica answers, and each has its own memory, volume, certificates and problems. So the
// Tracker keeps the last answer of each, and gives the worst of them.
type Tracker struct {
	pods  podState
	asked time.Time
	// answers has the oldest first.
	answers []answer
	// err is the last failure. It counts until errCountsFor more requests have succeeded, because it may be one replica's.
	err          error
	errCountsFor int
}

type answer struct {
	Summary
	replica string
	// countsFor is the number of further requests for which the answer is kept.
	countsFor int
}

// podState changes when pods are replaced, or stop or begin to be ready. Earlier answers then no longer count.
type podState struct {
	replicas, ready, upToDate int32
	rollingOut                bool
	image, version            string
}

func podStateOf(status api.ControlPlaneStatus) podState {
	return podState{
		replicas: ptr.Deref(status.Replicas, 0), ready: ptr.Deref(status.ReadyReplicas, 0),
		upToDate:   ptr.Deref(status.UpToDateReplicas, 0),
		rollingOut: meta.IsStatusConditionTrue(status.Conditions, api.RollingOut), image: status.Image, version: status.Version,
	}
}

// Observe returns the summary to store, and an error if a server gave no report. The summary is valid even then.
// stored is the control plane's last status, and next the one that is being built, with the state of the pods.
//
// A report costs the tenant several requests of its own. So Observe asks only once in each interval, unless the pods have changed.
func (t *Tracker) Observe(
	ctx context.Context, server Server, interval time.Duration, stored, next api.ControlPlaneStatus,
) (Summary, error) {
	before, wasReported := summaryIn(stored)
	pods := podStateOf(next)
	replicas := int(max(pods.replicas, 1))
	switch {
	case t.asked.IsZero() && wasReported && podStateOf(stored) == pods:
		*t = Tracker{pods: pods, answers: []answer{{Summary: before, replica: "the stored status", countsFor: storedKeptFor}}}
	case t.pods != pods:
		*t = Tracker{pods: pods}
	}
	if time.Since(t.asked) >= interval {
		t.ask(ctx, server, replicas)
	}
	if len(t.answers) == 0 {
		return before, t.err
	}
	return keepUnlessChanged(before, worstOf(t.answers)), t.err
}

// summaryIn returns the summary in a status, and whether the server was answering when that was written.
func summaryIn(status api.ControlPlaneStatus) (summary Summary, wasReported bool) {
	summary.ServerStatus = status.Server
	healthy := meta.FindStatusCondition(status.Conditions, api.Healthy)
	if healthy == nil || healthy.Reason != api.Healthy && healthy.Reason != api.ReasonUnhealthy {
		return summary, false
	}
	summary.Problem = healthy.Message
	return summary, true
}

func (t *Tracker) ask(ctx context.Context, server Server, replicas int) {
	t.asked = time.Now()
	report, err := Fetch(ctx, server)
	if err != nil {
		t.err, t.errCountsFor = err, replicas
		return
	}
	if t.errCountsFor--; t.errCountsFor <= 0 {
		t.err = nil
	}
	latest := answer{Summary: summarize(report), replica: replicaOf(report), countsFor: keptFor}
	var kept []answer
	for _, earlier := range t.answers {
		if earlier.countsFor--; earlier.countsFor > 0 && earlier.replica != latest.replica {
			kept = append(kept, earlier)
		}
	}
	kept = append(kept, latest)
	t.answers = kept[max(len(kept)-replicas, 0):]
}

// worstOf combines the answers. Apart from the nodes, which all replicas see alike, the result doesn't depend on their order.
func worstOf(answers []answer) Summary {
	latest := answers[len(answers)-1]
	worst := Summary{ServerStatus: api.ServerStatus{Version: latest.Version, Nodes: latest.Nodes}}
	byReplica := func(a, b answer) int { return strings.Compare(a.replica, b.replica) }
	for _, one := range slices.SortedFunc(slices.Values(answers), byReplica) {
		worst.Problem, worst.Version = cmp.Or(worst.Problem, one.Problem), min(worst.Version, one.Version)
		worst.Database = fuller(worst.Database, one.Database)
		worst.Volume = fuller(worst.Volume, one.Volume)
		worst.Memory = fuller(worst.Memory, one.Memory)
		worst.NextExpiry = sooner(worst.NextExpiry, one.NextExpiry)
		worst.Backups = api.BackupsStatus{
			IntervalSeconds:       max(worst.Backups.IntervalSeconds, one.Backups.IntervalSeconds),
			LastTaken:             later(worst.Backups.LastTaken, one.Backups.LastTaken),
			VerifyIntervalSeconds: max(worst.Backups.VerifyIntervalSeconds, one.Backups.VerifyIntervalSeconds),
			LastVerified:          later(worst.Backups.LastVerified, one.Backups.LastVerified),
		}
		for _, warning := range one.Warnings {
			worst.Warnings = addWarning(worst.Warnings, warning)
		}
	}
	// The replicas share one record, so an answer that lacks the latest verification is out of date.
	worst.Backups.VerificationOverdue = slices.ContainsFunc(answers, func(one answer) bool {
		return one.Backups.VerificationOverdue && one.Backups.LastVerified.Equal(&worst.Backups.LastVerified)
	})
	return worst
}

// fuller returns the usage that is closer to its limit.
func fuller(a, b api.Usage) api.Usage {
	share := func(usage api.Usage) float64 {
		if usage.LimitBytes == 0 {
			return 0
		}
		return float64(usage.UsedBytes) / float64(usage.LimitBytes)
	}
	if cmp.Or(cmp.Compare(share(b), share(a)), cmp.Compare(b.UsedBytes, a.UsedBytes), cmp.Compare(b.LimitBytes, a.LimitBytes)) > 0 {
		return b
	}
	return a
}
