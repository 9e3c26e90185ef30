package operator

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

func (p *pass) setCondition(name string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&p.plane.Status.Conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, Message: message, ObservedGeneration: p.plane.Generation,
	})
}

// report makes a condition true, or false for the error's reason.
func (p *pass) report(name string, err error) {
	if err == nil {
		p.setCondition(name, true, name, "")
	} else {
		p.setCondition(name, false, problem.Reason(err, "Failed"), problem.Message(err))
	}
}

// failure is the reverse of report.
func (p *pass) failure(name string) error {
	if condition := meta.FindStatusCondition(p.plane.Status.Conditions, name); condition != nil && condition.Status == metav1.ConditionFalse {
		return problem.New(condition.Reason, "%s", condition.Message)
	}
	return nil
}

// probe returns the version of an API that is ready, and otherwise nothing.
func (p *pass) probe(ctx context.Context) string {
	version, err := "", problem.New("NoCredential", "there is no credential for the API yet")
	if p.served.Connection != nil { // perhaps from an earlier pass: a tenant outlives its hosting cluster's API
		if version, err = p.served.Probe(ctx); apierrors.IsUnauthorized(err) {
			err = problem.New("CredentialRejected", "%s rejects the credential", p.served.Credential.Server)
		} else if err != nil {
			err = problem.New("Unreachable", "%w", err)
		}
	}
	p.report(api.APIReady, err)
	return version
}

// noteVersion keeps the old version until every pod has been replaced, since Cluster API upgrades workers when it changes.
func (p *pass) noteVersion(probed string) error {
	spec, status := p.plane.Spec, &p.plane.Status
	rolling := meta.IsStatusConditionTrue(status.Conditions, api.RollingOut)
	if !rolling || status.Version == "" {
		status.Version = probed
	}
	status.Versions = []api.VersionCount{{Version: status.Version}}
	if status.Replicas == nil {
		return nil
	}
	status.Versions[0].Replicas = *status.Replicas
	switch updated := *status.UpToDateReplicas; {
	case spec.Version == status.Version:
	case !rolling:
		return problem.New("VersionMismatch", "the image holds Kubernetes %s, not %s", probed, spec.Version)
	case updated > 0:
		status.Versions[0].Replicas -= updated
		status.Versions = append(status.Versions, api.VersionCount{Version: spec.Version, Replicas: updated})
	}
	return nil
}

// summarize sets Available. A spec that can't be carried out is the best explanation of an API
// that isn't ready, but doesn't make one that is ready unavailable.
func (p *pass) summarize(answers bool, published error) {
	obstacle := cmp.Or(published, p.awaitedHooks())
	if !answers {
		obstacle = cmp.Or(p.failure(api.Configured), p.podTrouble, p.failure(api.APIReady))
	}
	p.report(api.Available, obstacle)
	p.plane.Status.ObservedGeneration, p.plane.Status.ExternalManagedControlPlane = p.plane.Generation, true
}

// saveStatus writes only a change.
func (p *pass) saveStatus(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.plane.Status, p.stored.Status) {
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) { // the status says what took so long
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), passTimeout)
		defer cancel()
	}
	saved := p.stored.DeepCopy()
	saved.Status = *p.plane.Status.DeepCopy()
	if err := p.live.Status().Patch(ctx, saved, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	now, before := meta.FindStatusCondition(saved.Status.Conditions, api.Available), meta.FindStatusCondition(p.stored.Status.Conditions, api.Available)
	if now != nil && (before == nil || before.Reason != now.Reason) {
		// Not the message: the API's words on a hook's object may quote its values.
		logging.Log().Info("A control plane's state changed", "namespace", saved.Namespace, "name", saved.Name, "state", now.Reason)
	}
	p.stored = saved
	return nil
}
