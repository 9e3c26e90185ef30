package fleet

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	sample "github.com/nacelle-k8s/nacelle/test/samplefleet"
	"github.com/nacelle-k8s/nacelle/test/want"
)

type plane = api.NacelleControlPlane

const yes, no = metav1.ConditionTrue, metav1.ConditionFalse

func judge(rollouts []*api.NacelleRollout, planes ...*plane) Fleet {
	return Judge(Snapshot{ControlPlanes: planes, Rollouts: rollouts}, Scope{}, time.Now())
}

// verdict returns the state and the findings on one line.
func verdict(m Member) string {
	parts := []string{string(m.State())}
	for _, finding := range m.Findings {
		parts = append(parts, fmt.Sprint(finding.Reason, ": ", finding.Message))
	}
	return strings.Join(parts, " | ")
}

func twoOfThree(p *plane) {
	p.Spec.Replicas, p.Status.ReadyReplicas, p.Status.Message = new(int32(3)), new(int32(2)), "pod 2 is starting"
}

func TestVerdicts(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*plane)
		want   string
	}{
		"at rest":  {func(*plane) {}, "Healthy"},
		"external": {func(p *plane) { *p = *sample.External("a", "b") }, "Healthy"},
		"external that refuses workers": {func(p *plane) {
			*p = *sample.External("a", "b")
			sample.Set(p, api.WorkersCanJoin, no, api.ReasonJoinRefused, "refused")
		}, "Healthy"},
		"external that refuses wanted workers": {func(p *plane) {
			*p = *sample.External("a", "b")
			sample.Set(p, api.WorkersCanJoin, no, api.ReasonJoinRefused, "refused")
			p.Status.Message = "refused"
		}, "Warning | NotConfigured: refused"},
		"older operator": {func(p *plane) {
			meta.RemoveStatusCondition(&p.Status.Conditions, api.Healthy)
			p.Status.Server, p.Status.WantedVersion = api.ServerStatus{}, ""
		}, "Healthy | HealthNotReported: the API is ready, but the operator is too old to report more"},
		"new": {func(p *plane) { p.Status = api.ControlPlaneStatus{} },
			"Unknown | StatusUnknown: the operator has not reported on it yet"},
		"stale": {func(p *plane) { p.Generation++ },
			"Unknown | StatusUnknown: the operator has not reported on the latest change of the spec yet"},
		"stale and down": {func(p *plane) {
			p.Generation++
			sample.Set(p, api.Available, no, api.ReasonUnreachable, "")
		}, "Unhealthy | Unavailable: Unreachable"},
		"one cause in three conditions": {func(p *plane) {
			for _, conditionType := range []string{api.Available, api.Healthy, api.Configured} {
				sample.Set(p, conditionType, no, api.ReasonInvalidSpec, "bad flag")
			}
		}, "Unhealthy | Unavailable: bad flag"},
		"unhealthy": {func(p *plane) { sample.Set(p, api.Healthy, no, "Unhealthy", "etcd") }, "Unhealthy | ServerUnhealthy: etcd"},
		"no report": {func(p *plane) { sample.Set(p, api.Healthy, metav1.ConditionUnknown, "NoReport", "timeout") },
			"Unknown | StatusUnknown: timeout"},
		"paused with a stale status": {func(p *plane) {
			p.Generation++
			sample.Set(p, api.Paused, yes, "Paused", "")
		}, "Paused | Paused: the operator neither applies the spec nor checks the health"},
		"stopped with an old backup": {func(p *plane) {
			p.Spec.Replicas, p.Status.Server.Backups.LastTaken = new(int32(0)), sample.Ago(9*sample.Day)
			sample.Set(p, api.Available, no, api.ReasonStopped, "replicas is 0")
		}, "Stopped | Stopped: replicas is 0"},
		"deleting": {func(p *plane) { p.DeletionTimestamp = new(sample.Ago(time.Minute)) }, "Deleting | Deleting: it is being deleted"},
		"deleting for long": {func(p *plane) {
			p.DeletionTimestamp = new(sample.Ago(11 * time.Minute))
			sample.Set(p, api.Deleting, yes, api.ReasonCleanupFailed, "no answer")
		}, "Deleting | DeletionBlocked: the deletion began 11m ago: no answer"},
		"a replica is down": {twoOfThree, "Warning | ReplicasNotReady: 2 of 3 replicas ready: pod 2 is starting"},
		"a replica is being replaced": {func(p *plane) {
			twoOfThree(p)
			sample.Set(p, api.RollingOut, yes, api.ReasonRollingOut, "")
			p.Status.UpdatePending = true
		}, "Healthy | Updating: pods are being replaced"},
		"a replica has been replaced for long": {func(p *plane) {
			twoOfThree(p)
			sample.Set(p, api.RollingOut, yes, api.ReasonRollingOut, "")
			meta.FindStatusCondition(p.Status.Conditions, api.RollingOut).LastTransitionTime = sample.Ago(time.Hour)
		}, "Warning | ReplicasNotReady: 2 of 3 replicas ready: pod 2 is starting | Updating: pods are being replaced"},
		"moving":  {func(p *plane) { sample.Set(p, api.Configured, no, api.ReasonMoving, "copying") }, "Healthy | Updating: copying"},
		"a hook":  {func(p *plane) { sample.Set(p, api.HooksReady, no, api.ReasonHookFailed, "cni") }, "Warning | NotConfigured: cni"},
		"soaking": {func(p *plane) { sample.Set(p, api.Upgrading, yes, api.ReasonSoaking, "soak") }, "Healthy | Updating: soak"},
		"blocked": {func(p *plane) { sample.Set(p, api.Upgrading, yes, api.ReasonBlocked, "API") }, "Warning | UpgradeBlocked: API"},
		"pending": {func(p *plane) { p.Status.UpdatePending = true }, "Healthy | UpdatePending: an update is pending"},
		"79%":     {func(p *plane) { p.Status.Server.Memory = api.Usage{UsedBytes: 799, LimitBytes: 1000} }, "Healthy"},
		"80%": {func(p *plane) { p.Status.Server.Volume = api.Usage{UsedBytes: 4 << 30, LimitBytes: 5 << 30} },
			"Warning | LowHeadroom: the volume is 80% full (4 GiB of 5 GiB)"},
		"no limit": {func(p *plane) { p.Status.Server.Memory.LimitBytes = 0 }, "Healthy"},
		"nodes":    {func(p *plane) { p.Status.Server.Nodes.Ready = 1 }, "Warning | NodesNotReady: 2 of 3 nodes not ready"},
		"expiring": {func(p *plane) { p.Status.Server.NextExpiry.Time = sample.Ago(-29*sample.Day - time.Hour) },
			"Warning | CredentialExpiring: the credential serving expires in 29d"},
		"expired": {func(p *plane) { p.Status.Server.NextExpiry.Time = sample.Ago(time.Hour) },
			"Warning | CredentialExpiring: the credential serving expired 1h ago"},
		"a short lifetime": {func(p *plane) {
			p.Spec.Hosted.Cluster.CertLifetime, p.Status.Server.NextExpiry.Time = "10d", sample.Ago(-3*sample.Day)
		}, "Healthy"},
		"one missed backup": {func(p *plane) { p.Status.Server.Backups.LastTaken = sample.Ago(11 * time.Hour) }, "Healthy"},
		"old backups": {func(p *plane) {
			p.Status.Server.Backups.LastTaken, p.Status.Server.Backups.LastVerified = sample.Ago(13*time.Hour), sample.Ago(3*sample.Day)
			p.Status.Server.Backups.VerificationOverdue = true
		}, "Warning | BackupOverdue: the newest backup was taken 13h ago | BackupUnverified: a backup was last verified 3d ago"},
		"never a backup": {func(p *plane) {
			p.Status.Server.Backups = api.BackupsStatus{IntervalSeconds: 60, VerifyIntervalSeconds: 60, VerificationOverdue: true}
		},
			"Warning | BackupOverdue: no backup has been taken | BackupUnverified: no backup has been verified"},
		"verifications were just turned on": {func(p *plane) { p.Status.Server.Backups.LastVerified = metav1.Time{} }, "Healthy"},
		"backups were just turned on": {func(p *plane) {
			p.Status.Server.Backups.LastTaken = metav1.Time{}
			meta.RemoveStatusCondition(&p.Status.Conditions, api.RollingOut)
			sample.Set(p, api.RollingOut, no, api.ReasonNotRollingOut, "")
		}, "Healthy"},
		"a refused CronJob": {func(p *plane) { sample.Set(p, api.VerificationScheduled, no, api.ReasonCronJobRefused, "quota") },
			"Warning | NotConfigured: quota"},
		"too young for a backup": {func(p *plane) {
			p.CreationTimestamp, p.Status.Server.Backups.LastTaken = sample.Ago(time.Hour), metav1.Time{}
		}, "Healthy"},
		"backups are off": {func(p *plane) { p.Status.Server.Backups = api.BackupsStatus{} }, "Healthy"},
		"control characters": {func(p *plane) { p.Status.Server.Warnings = []string{"a\x1b[2J\r\n\tb\u009b\u202e\x7f 100%s ü"} },
			`Warning | ServerWarning: a\x1b[2J b\u009b\u202e\x7f 100%s ü`},
	} {
		t.Run(name, func(t *testing.T) {
			p := sample.Hosted("a", "b")
			test.change(p)
			member := judge(nil, p).Members[0]
			want.Equal(t, verdict(member), test.want)
			want.Equal(t, member.IsHealthy(), strings.HasPrefix(test.want, "Healthy") || strings.HasPrefix(test.want, "Warning"))
		})
	}
}

func TestARolloutCountsUntilItIsDone(t *testing.T) {
	tenant := api.RolloutTenant{Namespace: "a", Name: "b", Phase: api.TenantWentBack, Message: "nodes"}
	rollouts := []*api.NacelleRollout{sample.Rollout("x", "spring", api.RolloutHalted, "", tenant)}
	members := judge(rollouts, sample.Hosted("a", "b"), sample.Hosted("other", "b")).Members
	want.Equal(t, verdict(members[0]), "Warning | RolloutFailed: WentBack in rollout spring: nodes")
	want.Equal(t, verdict(members[1]), "Healthy")
	rollouts[0].Status.Tenants[0].Phase = api.TenantSkipped
	members = judge(rollouts, sample.Hosted("a", "b")).Members
	want.Equal(t, verdict(members[0]), "Healthy | RolloutSkipped: Skipped in rollout spring: nodes")
	rollouts[0].Status.Phase = api.RolloutDone
	want.Equal(t, verdict(judge(rollouts, sample.Hosted("a", "b")).Members[0]), "Healthy")
}

func TestWorstFirst(t *testing.T) {
	var planes []*plane
	var names []string
	for i, change := range []func(*plane){
		func(p *plane) { sample.Set(p, api.Available, no, "Down", "") },
		func(p *plane) { sample.Set(p, api.Healthy, no, "Ill", "") },
		func(p *plane) { p.Generation++ },
		func(p *plane) { p.Status.Server.Nodes.Ready, p.Status.Server.Warnings = 0, []string{"more"} },
		func(p *plane) { p.Status.Server.Nodes.Ready = 0 },
		func(p *plane) { p.Status.Server.Warnings = []string{"one", "two"} },
		func(p *plane) { p.Spec.Replicas = new(int32(0)) },
		func(p *plane) { p.Status.UpdatePending = true },
		func(*plane) {},
	} {
		p := sample.Hosted("a", string(rune('z'-i)))
		change(p)
		planes, names = append([]*plane{p}, planes...), append(names, p.Name)
	}
	var got []string
	for _, member := range judge(nil, planes...).Members {
		got = append(got, member.Name)
	}
	want.Equal(t, got, names)
}

func TestTheGuideListsEveryReasonInOrder(t *testing.T) {
	guide, err := os.ReadFile("../../../../docs/guides/fleet.md")
	want.NoError(t, err)
	rest := string(guide)
	for _, reason := range reasons {
		var found bool
		if _, rest, found = strings.Cut(rest, fmt.Sprintf("\n| `%s` | %s |", reason.name, reason.state)); !found {
			t.Fatalf("the guide's table lacks %s with the state %s, or has it in another place", reason.name, reason.state)
		}
	}
}
