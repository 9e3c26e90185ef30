package fleet

import (
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// operatorPatience is for how long no operator may renew its Lease. It allows for a restart, and for clocks that differ a little.
const operatorPatience = 2 * time.Minute

// checkOperators returns an error if the operators' Leases, as they were at a moment, show that none is running.
// Without any Lease nothing is known: the user may not read them, or the operator runs without leader election.
func checkOperators(leases []*coordinationv1.Lease, moment time.Time) error {
	if len(leases) == 0 {
		return nil
	}
	renewed := func(lease *coordinationv1.Lease) time.Time {
		return ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime(lease.CreationTimestamp)).Time
	}
	latest := slices.MaxFunc(leases, func(a, b *coordinationv1.Lease) int { return renewed(a).Compare(renewed(b)) })
	if moment.Sub(renewed(latest)) <= operatorPatience {
		return nil
	}
	return fmt.Errorf("no operator is running: the Lease %s was last renewed at %s",
		Key(latest.Namespace, latest.Name), renewed(latest).UTC().Format(time.RFC3339))
}
