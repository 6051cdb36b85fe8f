package rollout

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

func (c *controller) sync(ctx context.Context, rollout *v1alpha1.RuntimeRollout) kit.Outcome {
	memory := c.remember(rollout)
	c.noteSettled(memory, false)
	if rollout.Spec.MachineConfig != nil {
		return c.syncMachineConfig(ctx, rollout, memory)
	}

	deleting := rollout.DeletionTimestamp != nil
	if deleting && !c.onNodes(rollout) {
		return c.release(ctx, rollout)
	}
	if !deleting {
		if err := c.rollouts.AddFinalizer(ctx, rollout, v1alpha1.RolloutFinalizer); err != nil {
			return kit.Failed(err)
		}
	}

	refusal, err := c.accept(ctx, rollout)
	if err != nil {
		return kit.Failed(err)
	}
	in := c.inputOf(rollout, memory, refusal != nil)
	if in == nil {
		return *refusal
	}

	progress := c.move(ctx, in, memory)
	progress.Status.Health = rollout.Status.Health
	rollout.Status = progress.Status
	if deleting && rollout.Spec.DeletionPolicy == v1alpha1.DeletionOrphan && progress.Moving == 0 && progress.complete {
		return c.release(ctx, rollout)
	}

	classesInUse, err := c.tidy(ctx, rollout, refusal == nil, progress.Needed)
	progress.err = errors.Join(progress.err, err)
	outcome := progress.outcome(rollout)
	if refusal != nil && !deleting {
		outcome = refusal.Retry(progress.err)
	}
	c.noteSettled(memory, outcome.State == kit.StateDone && !classesInUse)
	return outcome.RecheckAfter(progress.Recheck).RecheckAfter(progress.evictAgain)
}

// accept makes the spec the rollout's target, unless it must be refused.
func (c *controller) accept(ctx context.Context, rollout *v1alpha1.RuntimeRollout) (refusal *kit.Outcome, err error) {
	if refusal = c.refuse(rollout); refusal != nil {
		return refusal, nil
	}
	if rollout.DeletionTimestamp == nil {
		if refusal, err = c.applyClasses(ctx, rollout); refusal != nil || err != nil {
			return refusal, err
		}
	}
	return nil, c.history.Record(ctx, rollout)
}

// inputOf is nil for a rollout that has never been accepted.
func (c *controller) inputOf(rollout *v1alpha1.RuntimeRollout, memory *memory, refused bool) *plan.Input {
	revisions := c.history.Of(rollout.Name)
	if len(revisions) == 0 {
		return nil
	}
	in := &plan.Input{
		Rollout: rollout, Selector: selectorOf(rollout), Attempt: attemptOf(rollout), Refused: refused,
		Target: revisions[0].ID, Revisions: map[string]*v1alpha1.Runtime{},
		Pods: map[string][]*plan.Pod{}, Nodes: c.nodes.List(),
		Sandboxes: c.sandboxesByNode(), Occupants: c.drains.occupants,
		Removed: memory.removed, MaxStarts: math.MaxInt, Now: time.Now(), LastOutage: c.service.LastOutage(),
	}
	for _, revision := range revisions {
		in.Revisions[revision.ID] = revision.Runtime
		if revision.First {
			in.First = revision.ID
		}
	}
	for _, pod := range c.pods.List() {
		in.Pods[pod.Node] = append(in.Pods[pod.Node], pod.Pod)
	}
	for _, other := range c.rollouts.List() {
		if other.Name != rollout.Name {
			in.Others = append(in.Others, plan.Peer{Name: other.Name, Selector: selectorOf(other), StartupTaints: other.Spec.StartupTaints})
		}
	}
	return in
}

// selectorOf selects nothing if the selector is invalid, which refuse reports.
func selectorOf(rollout *v1alpha1.RuntimeRollout) labels.Selector {
	if rollout.Spec.NodeSelector == nil {
		return labels.Everything()
	}
	selector, err := metav1.LabelSelectorAsSelector(rollout.Spec.NodeSelector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// attemptOf changes with a retry, and with any edit but a pause. Unlike the generation, it survives a restore from backup.
func attemptOf(rollout *v1alpha1.RuntimeRollout) string {
	spec := rollout.Spec
	spec.Strategy.Paused = false
	// A deletion must not be held up by the halt of an install.
	return kit.Hash([]any{spec, rollout.Annotations[v1alpha1.RetryAnnotation], rollout.DeletionTimestamp != nil})
}

// onNodes says whether any node has a record or a pod of the rollout.
func (c *controller) onNodes(rollout *v1alpha1.RuntimeRollout) bool {
	return slices.ContainsFunc(c.nodes.List(), func(node *plan.Node) bool { return node.Record(rollout.Name) != nil }) ||
		slices.ContainsFunc(c.pods.List(), func(pod nodePod) bool { return pod.Rollout == rollout.Name })
}

// tidy deletes the classes and revisions that nothing needs, and says whether a dropped class is still in use.
func (c *controller) tidy(ctx context.Context, rollout *v1alpha1.RuntimeRollout, accepted bool, needed map[string]bool) (classesInUse bool, err error) {
	if !accepted || rollout.DeletionTimestamp != nil {
		return false, nil
	}
	users, err := c.pruneClasses(ctx, rollout.Name, desiredClasses(rollout))
	// The one before the newest is kept for an undo.
	return len(users) > 0, errors.Join(err, c.history.Prune(ctx, rollout.Name, func(id string, age int) bool {
		return age <= 1 || needed[id] || id == rollout.Status.LastGoodRevision
	}))
}

// release lets a deleted rollout go, once its nodes are dealt with.
func (c *controller) release(ctx context.Context, rollout *v1alpha1.RuntimeRollout) kit.Outcome {
	if rollout.Spec.DeletionPolicy != v1alpha1.DeletionOrphan {
		rollout.Status = v1alpha1.RuntimeRolloutStatus{Health: rollout.Status.Health, Revision: rollout.Status.Revision}
		users, err := c.pruneClasses(ctx, rollout.Name, nil)
		if err != nil {
			return kit.Failed(err)
		}
		if len(users) > 0 {
			return kit.Waiting("WaitingForSandboxes", "these pods still use the rollout's RuntimeClasses: %s", kit.Enumerate(users))
		}
	}
	c.drains.keep(rollout.Name, nil)
	if err := c.history.Prune(ctx, rollout.Name, func(string, int) bool { return false }); err != nil {
		return kit.Failed(err)
	}
	if err := c.rollouts.RemoveFinalizer(ctx, rollout, v1alpha1.RolloutFinalizer); err != nil {
		return kit.Failed(err)
	}
	return kit.Waiting("Released", "the rollout is finished, and only other finalizers hold it")
}
