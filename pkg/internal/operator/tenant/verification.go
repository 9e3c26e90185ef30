package tenant

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// cronJobKind is the kind of the chart's one object that verifies backups.
var cronJobKind = schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"}

// withoutNeedlessVerification leaves out the CronJob where its Jobs could only fail: with an image that is too old to have their
// command, and at the target of a move, which has no data yet.
func (o chartObjects) withoutNeedlessVerification(request Request) chartObjects {
	if request.CannotVerify || request.MoveOrder.ID != "" {
		isCronJob := func(object *unstructured.Unstructured) bool { return object.GetKind() == cronJobKind.Kind }
		o.others = slices.DeleteFunc(o.others, isCronJob)
	}
	return o
}

// stopVerifying removes the CronJob. The next Apply brings it back.
func (t *Tenant) stopVerifying(ctx context.Context) error {
	return t.cluster.Prune(ctx, tenantPart, t.release.Namespace, []schema.GroupKind{cronJobKind}, nil)
}
