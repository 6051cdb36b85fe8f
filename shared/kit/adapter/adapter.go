// Package adapter is for the services whose objects each own a RuntimeRollout, and mirror its status.
//
// The link is an annotation on the rollout and a finalizer on the owner. An owner reference would have
// the runtime uninstalled as garbage when the owner comes back from a backup with a new UID.
package adapter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// engine is the service that acts on rollouts, and the name of its Lease.
const engine = "runtime-rollout"

// Rollouts are the rollouts of one kind of owner. The chart grants the rights in common.adapterRules.
type Rollouts struct {
	kind       string
	definition string

	rollouts    *kit.Store[*v1alpha1.RuntimeRollout]
	leases      *kit.Store[*coordinationv1.Lease]
	nodes       *kit.Cache[nodeView]
	definitions *kit.Client[*metav1.PartialObjectMetadata]
}

// Watch starts the watches for owners of a kind, given the name of that kind's CustomResourceDefinition.
func Watch(service *kit.Service, kind, definition string) *Rollouts {
	r := &Rollouts{
		kind: kind, definition: definition,
		rollouts: kit.Watch[*v1alpha1.RuntimeRollout](service, "runtimerollouts", kit.Filter{Optional: true}),
		leases:   kit.Watch[*coordinationv1.Lease](service, "leases", kit.Filter{Name: engine}),
		definitions: kit.NewClientFor[*metav1.PartialObjectMetadata](service.API,
			schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, "customresourcedefinitions"),
	}
	r.nodes = watchNodes(service, r.prefix())
	return r
}

// Notify calls wake when a rollout or a node's progress changes, and when the engine comes or goes.
func (r *Rollouts) Notify(wake func()) {
	r.rollouts.Notify(wake)
	r.nodes.Notify(gathered(wake))
	r.leases.OnChange(func(change kit.Change[*coordinationv1.Lease]) {
		if held(change.Old) != held(change.New) {
			wake()
		}
	})
}

func held(lease *coordinationv1.Lease) bool { return kit.LeaseRemaining(lease, time.Now()) > 0 }

func (r *Rollouts) prefix() string { return strings.ToLower(r.kind) + "-" }

// Name is that of the owner's rollout, such as ccruntime-sample.
func (r *Rollouts) Name(owner kit.Object) string {
	name := r.prefix() + owner.GetName()
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	hash := kit.Hash(owner.GetName())
	return strings.TrimRight(name[:validation.LabelValueMaxLength-len(hash)-1], ".-") + "-" + hash
}

// Of returns the owner's rollout, or nil.
func (r *Rollouts) Of(owner kit.Object) *v1alpha1.RuntimeRollout {
	if rollout, found := r.rollouts.Get("", r.Name(owner)); found && r.rollouts.Owns(rollout) {
		return rollout
	}
	return nil
}

// All returns the rollouts of every owner.
func (r *Rollouts) All() []*v1alpha1.RuntimeRollout {
	return slices.DeleteFunc(r.rollouts.List(), func(rollout *v1alpha1.RuntimeRollout) bool { return !r.rollouts.Owns(rollout) })
}

// Ensure gives the owner a rollout with this spec, and returns its outcome. The owner must have a finalizer by now.
func (r *Rollouts) Ensure(ctx context.Context, owner kit.Object, spec v1alpha1.RuntimeRolloutSpec) kit.Outcome {
	if !r.rollouts.Served() {
		return kit.Waiting("RuntimeRolloutMissing", "the RuntimeRollout API is missing: install the chart %s", engine)
	}
	if old := r.Of(owner); old != nil && old.DeletionTimestamp != nil {
		return r.mirror(old, kit.Waiting("RolloutDeleted", "RuntimeRollout %s was deleted, and is made again once it is gone", old.Name))
	}
	rollout, err := r.rollouts.Ensure(ctx, r.desired(owner, spec))
	if apierrors.IsInvalid(err) {
		return kit.Stalled("InvalidSpec", "the spec gives no valid rollout, so nodes stay as they are: %v", err)
	} else if err != nil {
		return kit.Failed(err)
	}
	return r.mirror(rollout, kit.OutcomeOf(rollout.Health(), rollout.Generation))
}

func (r *Rollouts) desired(owner kit.Object, spec v1alpha1.RuntimeRolloutSpec) *v1alpha1.RuntimeRollout {
	desired := &v1alpha1.RuntimeRollout{Spec: spec}
	desired.Name = r.Name(owner)
	desired.Annotations = map[string]string{v1alpha1.OwnerAnnotation: r.kind + "/" + owner.GetName()}
	if retry, set := owner.GetAnnotations()[v1alpha1.RetryAnnotation]; set {
		desired.Annotations[v1alpha1.RetryAnnotation] = retry
	}
	return desired
}

// Remove is for an owner that is being deleted. Its finalizer may go once Remove says so.
// The owner's strategy and retry still count, as a removal may need a drain or another try.
//
// Owners that go because their CustomResourceDefinition does, as when the original operator is
// uninstalled, leave their rollouts running. An owner of the same name finds its rollout again.
func (r *Rollouts) Remove(ctx context.Context, owner kit.Object, strategy v1alpha1.Strategy) (outcome kit.Outcome, released bool) {
	rollout := r.Of(owner)
	if rollout == nil {
		return kit.Done("Uninstalled", "the runtime is off every node"), true
	}
	uninstalling := kit.Waiting("Uninstalling", "RuntimeRollout %s is being deleted", rollout.Name)
	if rollout.DeletionTimestamp == nil {
		if deleted, err := r.APIDeleted(ctx); err != nil {
			return kit.Failed(err), false
		} else if deleted {
			return kit.Done("Orphaned", "the %s API is being deleted; RuntimeRollout %s keeps the runtime", r.kind, rollout.Name), true
		}
		if err := r.rollouts.Delete(ctx, rollout); err != nil {
			return kit.Failed(fmt.Errorf("delete RuntimeRollout %s: %w", rollout.Name, err)), false
		}
		return r.mirror(rollout, uninstalling), false
	}
	paced := r.desired(owner, rollout.Spec)
	// With the UID, a rollout that has gone meanwhile is a conflict, and is not made again.
	paced.UID, paced.Spec.Strategy = rollout.UID, strategy
	rollout, err := r.rollouts.Adopt(ctx, paced)
	if err != nil {
		return kit.Failed(err), false
	}
	if outcome = kit.OutcomeOf(rollout.Health(), rollout.Generation); outcome.State == kit.StateDone || rollout.Status.ObservedGeneration != rollout.Generation {
		outcome = uninstalling
	}
	return r.mirror(rollout, outcome), false
}

// APIDeleted says that the owners are going because their CustomResourceDefinition is.
func (r *Rollouts) APIDeleted(ctx context.Context) (bool, error) {
	definition, err := r.definitions.Fetch(ctx, "", r.definition)
	if err != nil {
		return false, fmt.Errorf("read CustomResourceDefinition %s: %w", r.definition, err)
	}
	return definition.DeletionTimestamp != nil, nil
}

// mirror passes the rollout's outcome on, unless that waits for an engine that isn't running.
func (r *Rollouts) mirror(rollout *v1alpha1.RuntimeRollout, outcome kit.Outcome) kit.Outcome {
	if outcome.State != kit.StateWaiting {
		return outcome
	}
	for _, lease := range r.leases.List() {
		if remaining := kit.LeaseRemaining(lease, time.Now()); remaining > 0 {
			if outcome.Reason == "NotObserved" {
				outcome = kit.Waiting(outcome.Reason, "%s has not yet seen the current spec of RuntimeRollout %s", engine, rollout.Name)
			}
			return outcome.RecheckAfter(remaining)
		}
	}
	return kit.Waiting("RuntimeRolloutStopped", "RuntimeRollout %s waits for the service %s, which isn't running", rollout.Name, engine)
}
