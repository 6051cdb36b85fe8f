package kit

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// LeaseRemaining is how much longer the Lease is held unless it is renewed, or zero if it is not held.
func LeaseRemaining(lease *coordinationv1.Lease, now time.Time) time.Duration {
	if lease == nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil {
		return 0
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return max(lease.Spec.RenewTime.Add(duration).Sub(now), 0)
}

// Original is the operator that a service replaces, known by its Lease.
type Original struct {
	*Store[*coordinationv1.Lease]
	name string
}

// WatchOriginal watches the Lease of that name, in one namespace or, given none, in all.
func WatchOriginal(service *Service, operator, namespace, lease string) *Original {
	return &Original{Watch[*coordinationv1.Lease](service, "leases", Filter{Namespace: namespace, Name: lease}), operator}
}

// Running says whether the original still holds its Lease. The sync must then change nothing, and return the outcome.
func (o *Original) Running() (Outcome, bool) {
	for _, lease := range o.List() {
		if remaining := LeaseRemaining(lease, time.Now()); remaining > 0 {
			return Waiting("OriginalRunning", "%s still holds Lease %s; Shoal changes nothing until it is stopped", o.name, KeyOf(lease)).
				RecheckAfter(remaining), true
		}
	}
	return Outcome{}, false
}
