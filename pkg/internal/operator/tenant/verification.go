package tenant

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

// cronJobKind is the kind of the chart's one object that verifies backups.
var cronJobKind = schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"}

// withoutNeedlessVerification leaves out the CronJob where its Jobs could only fail: with an image that is too old to have their
// command, and at the target of a move, which has no data yet.
func (o chartObjects) withoutNeedlessVerification(request Request) chartObjects {
	if request.CannotVerify || request.MoveOrder.ID != "" {
		o.verification = nil
	}
	return o
}

// applyVerification applies the CronJob, which may be nil.
func (t *Tenant) applyVerification(ctx context.Context, cronJob *unstructured.Unstructured) error {
	if cronJob == nil {
		return nil
	}
	if err := t.cluster.Ensure(ctx, tenantPart, cronJob); err != nil {
		// The advice comes first, because a long message is cut off.
		return condition.New(api.ReasonCronJobRefused,
			"the CronJob that verifies backups can't be applied; allow it, or set hosted.backups.verifyInterval to 0: %w", err)
	}
	return nil
}

// CheckVerification returns why the last Apply couldn't apply the CronJob, or nil. The tenant works without it, so Apply itself
// doesn't fail for that.
func (t *Tenant) CheckVerification() error { return t.verificationErr }

// stopVerifying removes the CronJob. The next Apply brings it back.
func (t *Tenant) stopVerifying(ctx context.Context) error {
	return t.cluster.Prune(ctx, tenantPart, t.release.Namespace, []schema.GroupKind{cronJobKind}, nil)
}
