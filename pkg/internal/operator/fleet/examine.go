package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
)

const (
	// fullPercent is the use of a limited resource from which its headroom is low.
	fullPercent = 80
	// expiryNotice is how long before a credential expires it needs attention.
	expiryNotice = 30 * 24 * time.Hour
	// patience is how long a deletion, or the replacement of the pods, may take before it needs attention.
	patience = 10 * time.Minute
)

// examination collects the findings about one control plane.
type examination struct {
	*api.NacelleControlPlane
	now      time.Time
	findings []Finding
}

// examine returns the findings about a control plane, the worst first.
func examine(plane *api.NacelleControlPlane, steps []Step, operatorErr error, now time.Time) []Finding {
	e := &examination{NacelleControlPlane: plane, now: now}
	// In the first three cases the rest of the status is not kept up to date.
	switch {
	case plane.DeletionTimestamp != nil:
		e.checkDeletion()
	case e.condition(api.Paused, metav1.ConditionTrue) != nil:
		e.add(paused, "the operator neither applies the spec nor checks the health")
	case ptr.Deref(plane.Spec.Replicas, 1) == 0:
		e.add(stopped, "replicas is 0")
	default:
		if operatorErr != nil {
			e.add(statusUnknown, "%s", operatorErr)
		}
		e.checkHealth()
		e.checkSpec()
		e.checkServer()
		e.checkBackups()
		e.checkUpdates(steps)
	}
	slices.SortStableFunc(e.findings, func(a, b Finding) int { return cmp.Compare(a.Reason, b.Reason) })
	return e.findings
}

// add records a finding, unless an earlier one says the same. One cause often appears in several conditions.
func (e *examination) add(reason Reason, format string, args ...any) {
	message := oneLine(fmt.Sprintf(format, args...))
	if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Reason <= reason && f.Message == message }) {
		e.findings = append(e.findings, Finding{reason, message})
	}
}

// condition returns the condition of that type if it has that status, and otherwise nil.
func (e *examination) condition(conditionType string, status metav1.ConditionStatus) *metav1.Condition {
	if found := meta.FindStatusCondition(e.Status.Conditions, conditionType); found != nil && found.Status == status {
		return found
	}
	return nil
}

func explain(condition *metav1.Condition) string { return cmp.Or(condition.Message, condition.Reason) }

func (e *examination) checkDeletion() {
	message := "it is being deleted"
	if e.condition(api.Paused, metav1.ConditionTrue) != nil {
		message = "it is not deleted while it is paused"
	} else if waiting := e.condition(api.Deleting, metav1.ConditionTrue); waiting != nil {
		message = explain(waiting)
	}
	if e.now.Sub(e.DeletionTimestamp.Time) > patience {
		e.add(deletionBlocked, "the deletion began %s: %s", Relative(e.DeletionTimestamp.Time, e.now), message)
	} else {
		e.add(deleting, "%s", message)
	}
}

func (e *examination) checkHealth() {
	if down := e.condition(api.Available, metav1.ConditionFalse); down != nil {
		e.add(unavailable, "%s", explain(down))
		return
	}
	if ill := e.condition(api.Healthy, metav1.ConditionFalse); ill != nil {
		e.add(serverUnhealthy, "%s", strings.TrimPrefix(explain(ill), "unhealthy: "))
	}
	switch unsure := e.condition(api.Healthy, metav1.ConditionUnknown); {
	case e.condition(api.Available, metav1.ConditionTrue) == nil:
		e.add(statusUnknown, "the operator has not reported on it yet")
	case e.Status.ObservedGeneration < e.Generation:
		e.add(statusUnknown, "the operator has not reported on the latest change of the spec yet")
	case unsure != nil:
		e.add(statusUnknown, "%s", explain(unsure))
	case e.Spec.Type == api.Hosted && meta.FindStatusCondition(e.Status.Conditions, api.Healthy) == nil:
		e.add(healthNotReported, "the API is ready, but the operator is too old to report more")
	}
	ready, wanted := ptr.Deref(e.Status.ReadyReplicas, 0), ptr.Deref(e.Spec.Replicas, 1)
	replacing := e.condition(api.RollingOut, metav1.ConditionTrue)
	isExpected := replacing != nil && e.now.Sub(replacing.LastTransitionTime.Time) < patience
	if e.Status.ReadyReplicas != nil && ready < wanted && !isExpected {
		// Only status.message says what is wrong with the pod.
		e.add(replicasNotReady, "%s", withDetail(fmt.Sprintf("%d of %d replicas ready", ready, wanted), e.Status.Message))
	}
}

func (e *examination) checkSpec() {
	for _, conditionType := range []string{api.Configured, api.HooksReady, api.WorkersCanJoin, api.VerificationScheduled} {
		switch failed := e.condition(conditionType, metav1.ConditionFalse); {
		case failed == nil:
		case failed.Reason == api.ReasonMoving:
			e.add(updating, "%s", explain(failed))
		case conditionType == api.WorkersCanJoin && !strings.Contains(e.Status.Message, explain(failed)):
			// A cloud's managed cluster refuses workers. The operator repeats that in status.message if someone wants them.
		default:
			e.add(notConfigured, "%s", explain(failed))
		}
	}
}

func (e *examination) checkServer() {
	server := e.Status.Server
	if expiry := server.NextExpiry; expiresSoon(e.NacelleControlPlane, e.now) {
		verb := "expires"
		if expiry.Time.Time.Before(e.now) {
			verb = "expired"
		}
		e.add(credentialExpiring, "the credential %s %s %s", expiry.Credential, verb, Relative(expiry.Time.Time, e.now))
	}
	for _, gauge := range Gauges(server) {
		if gauge.IsLow {
			e.add(lowHeadroom, "the %s is %d%% full (%s)", gauge.Name, gauge.Percent, gauge.Amount())
		}
	}
	if nodes := server.Nodes; nodes.Ready < nodes.Total {
		e.add(nodesNotReady, "%d of %s not ready", nodes.Total-nodes.Ready, textlist.Plural(int(nodes.Total), "node"))
	}
	for _, warning := range server.Warnings {
		e.add(serverWarning, "%s", warning)
	}
}

// expiresSoon reports whether a control plane's next credential to expire needs attention.
func expiresSoon(plane *api.NacelleControlPlane, now time.Time) bool {
	notice := expiryNotice
	// Certificates are renewed when a third of their lifetime is left, so a short lifetime alone is no problem.
	if lifetime, err := config.Duration(time.Minute)(string(plane.Spec.Hosted.Cluster.CertLifetime)); err == nil {
		notice = min(notice, lifetime/5)
	}
	expires := plane.Status.Server.NextExpiry.Time
	return !expires.IsZero() && expires.Sub(now) < notice
}

func (e *examination) checkBackups() {
	backups := e.Status.Server.Backups
	// A new control plane has as long for its first backup as an old one has for its next.
	age := e.now.Sub(cmp.Or(backups.LastTaken, e.CreationTimestamp).Time)
	// Turning backups on, or shortening their interval, replaces the pods. They then take the backup that is due.
	replaced := meta.FindStatusCondition(e.Status.Conditions, api.RollingOut)
	hasNewPods := replaced != nil && e.now.Sub(replaced.LastTransitionTime.Time) < patience
	switch {
	case backups.IntervalSeconds == 0 || age.Seconds() <= 2*float64(backups.IntervalSeconds) || hasNewPods:
	case backups.LastTaken.IsZero():
		e.add(backupOverdue, "no backup has been taken")
	default:
		e.add(backupOverdue, "the newest backup was taken %s", Relative(backups.LastTaken.Time, e.now))
	}
	switch {
	case !backups.VerificationOverdue: // only the server knows since when verifications are scheduled
	case backups.LastVerified.IsZero():
		e.add(backupUnverified, "no backup has been verified")
	default:
		e.add(backupUnverified, "a backup was last verified %s", Relative(backups.LastVerified.Time, e.now))
	}
}

func (e *examination) checkUpdates(steps []Step) {
	for _, step := range steps {
		if step.Rollout.Status.Phase == api.RolloutDone {
			continue
		}
		text := withDetail(fmt.Sprintf("%s in rollout %s", step.Phase, step.Rollout.Name), step.Message)
		switch step.Phase {
		case "", api.TenantPending, api.TenantUpgraded, api.TenantRehearsed:
		case api.TenantGoingBack, api.TenantWentBack, api.TenantFailed:
			e.add(rolloutFailed, "%s", text)
		case api.TenantSkipped:
			e.add(rolloutSkipped, "%s", text)
		default:
			e.add(updating, "%s", text)
		}
	}
	upgrade, replacing := e.condition(api.Upgrading, metav1.ConditionTrue), e.condition(api.RollingOut, metav1.ConditionTrue)
	switch {
	case upgrade != nil && (upgrade.Reason == api.ReasonBlocked || upgrade.Reason == api.ReasonCheckFailed):
		e.add(upgradeBlocked, "%s", explain(upgrade))
	case upgrade != nil:
		e.add(updating, "%s", explain(upgrade))
	case replacing == nil && e.Status.UpdatePending:
		e.add(updatePending, "an update is pending")
	}
	if replacing != nil {
		e.add(updating, "%s", cmp.Or(replacing.Message, "pods are being replaced"))
	}
}

// Gauge is how much of a limited resource a server uses.
type Gauge struct {
	api.Usage
	Name    string
	Percent int
	// IsLow is true if the headroom is low.
	IsLow bool
}

// Gauges returns the database, the volume and the memory, as far as the server reports limits for them.
func Gauges(server api.ServerStatus) (gauges []Gauge) {
	add := func(name string, usage api.Usage) {
		if usage.LimitBytes > 0 {
			percent := int(100 * float64(usage.UsedBytes) / float64(usage.LimitBytes))
			gauges = append(gauges, Gauge{Usage: usage, Name: name, Percent: percent, IsLow: percent >= fullPercent})
		}
	}
	add("database", server.Database)
	add("volume", server.Volume)
	add("memory", server.Memory)
	return gauges
}
