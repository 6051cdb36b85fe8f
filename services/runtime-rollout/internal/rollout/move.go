package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

const (
	// maxChanges keeps a sync short, so that a node that joins waits behind no long batch.
	maxChanges  = 200
	parallelism = 16
)

// progress is a plan, and how carrying it out went.
type progress struct {
	plan.Plan
	// complete says that the cluster now agrees with the plan's summary.
	complete   bool
	evictAgain time.Duration
	err        error
}

// turnedAwayError is the API server's refusal of a node pod, as by Pod Security or a quota.
type turnedAwayError struct{ error }

func (e turnedAwayError) Unwrap() error { return e.error }

// move plans the next move, and makes it.
func (c *controller) move(ctx context.Context, in *plan.Input, memory *memory) progress {
	next, refusal := c.planAdmitted(ctx, in, memory)
	c.drains.keep(in.Rollout.Name, next.Draining)

	changes := next.Changes[:min(len(next.Changes), maxChanges)]
	errs := make([]error, len(changes))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, change := range changes {
		group.Go(func() error {
			errs[i] = c.carryOut(ctx, in, change)
			return nil
		})
	}
	_ = group.Wait()

	// Only the first error is kept, so that status stays short and the same.
	result := progress{Plan: next, err: cmp.Or(refusal, cmp.Or(errs...), c.deleteStrandedPods(ctx, in))}
	result.complete = result.err == nil && len(changes) == len(next.Changes)
	for i, change := range changes {
		if change.Removed && errs[i] == nil {
			memory.removed++
		}
		if len(change.Evict) > 0 {
			result.evictAgain = evictionInterval
		}
		memory.turnedAway = memory.turnedAway || errors.As(errs[i], new(turnedAwayError))
	}
	if counts := next.Status.Nodes; counts.Pending+counts.Working+counts.Removing == 0 && result.complete {
		memory.removed, memory.turnedAway = 0, false
	}
	return result
}

// planAdmitted claims no node for a pod that would be turned away. After one refusal it starts
// one task at a time, each after a dry run.
func (c *controller) planAdmitted(ctx context.Context, in *plan.Input, memory *memory) (plan.Plan, error) {
	if !memory.turnedAway {
		return plan.Next(in), nil
	}
	in.MaxStarts = 1
	next := plan.Next(in)
	i := slices.IndexFunc(next.Changes, func(change plan.Change) bool { return change.Start != nil && change.Start.Fresh })
	if i < 0 {
		return next, nil
	}
	if err := c.podAPI.CheckCreate(ctx, c.podFor(in, next.Changes[i])); err != nil {
		in.MaxStarts = 0
		return plan.Next(in), podError(err)
	}
	return next, nil
}

// carryOut stores a node's record before it acts on it, so that a crash in between loses nothing.
func (c *controller) carryOut(ctx context.Context, in *plan.Input, change plan.Change) error {
	if change.Patch != nil {
		if err := c.patchNode(ctx, in.Rollout.Name, change.Node, change.Patch); apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("update node %s: %w", change.Node.Name, err)
		}
	}
	if failure := change.Failure; failure != nil {
		reason := map[bool]string{false: "NodeFailed", true: "NodeSkipped"}[failure.Skipped]
		c.service.Warn(in.Rollout, reason, change.Node.Name+": "+failure.Message)
		slog.WarnContext(ctx, reason, "node", change.Node.Name, "reason", failure.Reason, "cause", failure.Message)
	}
	if err := c.endPods(ctx, in, change); err != nil {
		return err
	}
	for _, occupant := range change.Evict {
		c.drains.evict(ctx, change.Node.Name, occupant)
	}
	if change.Start == nil {
		return nil
	}
	return c.startPod(ctx, in, change)
}

func (c *controller) patchNode(ctx context.Context, rollout string, node *plan.Node, patch *plan.NodePatch) error {
	var record *string
	if patch.Record != nil {
		text, err := json.Marshal(patch.Record)
		if err != nil {
			return err
		}
		record = ptr.To(string(text))
	}
	metadata := map[string]any{"uid": node.UID, "annotations": map[string]*string{v1alpha1.RecordAnnotationPrefix + rollout: record}}
	if patch.Labels != nil {
		metadata["labels"] = patch.Labels
	}
	body := map[string]any{"metadata": metadata}
	if patch.Taints != nil || patch.Unschedulable != nil {
		// Others write these fields too, so the patch holds only for the Node that was planned with.
		cached, version, _ := c.nodes.GetVersioned("", node.Name)
		if cached == nil || cached.Unschedulable != node.Unschedulable || !slices.EqualFunc(cached.Taints, node.Taints, sameTaint) {
			return apierrors.NewConflict(corev1.Resource("nodes"), node.Name, errors.New("it changed while the plan was made"))
		}
		metadata["resourceVersion"] = version
		body["spec"] = struct {
			Taints        *[]corev1.Taint `json:"taints,omitempty"`
			Unschedulable *bool           `json:"unschedulable,omitempty"`
		}{patch.Taints, patch.Unschedulable}
	}
	_, err := c.nodeAPI.Patch(ctx, "", node.Name, body)
	return err
}

func sameTaint(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }

func (c *controller) endPods(ctx context.Context, in *plan.Input, change plan.Change) error {
	for _, pod := range change.Delete {
		if object, exists := c.podObject(pod.Name); exists {
			if err := c.podAPI.Delete(ctx, object); err != nil {
				return fmt.Errorf("delete pod %s: %w", pod.Name, err)
			}
		}
	}
	for _, pod := range change.Limit {
		// Unlike a deletion, a deadline stops the pod and keeps its logs.
		deadline := map[string]any{"spec": map[string]any{"activeDeadlineSeconds": int64(in.Rollout.Spec.Strategy.NodeTimeout.Seconds())}}
		if _, err := c.podAPI.Patch(ctx, c.settings.Namespace, pod.Name, deadline); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("stop pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

func (c *controller) startPod(ctx context.Context, in *plan.Input, change plan.Change) error {
	_, err := c.podAPI.Create(ctx, c.podFor(in, change))
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	err = podError(err)
	if errors.As(err, new(turnedAwayError)) && change.Start.Fresh {
		// The node is released, so that it needs no uninstall, whose pod would be turned away too.
		record := *change.Patch.Record
		record.Work = nil
		return cmp.Or(c.patchNode(ctx, in.Rollout.Name, change.Node, &plan.NodePatch{Record: plan.Stored(&record)}), err)
	}
	return err
}

func (c *controller) podFor(in *plan.Input, change plan.Change) *corev1.Pod {
	return c.settings.Build(nodepod.Request{
		Rollout: in.Rollout, Attempt: in.Attempt, Runtime: in.Revisions[change.Start.Work.Revision], Node: change.Node, Start: change.Start,
	})
}

func podError(err error) error {
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("create a node pod: %w", err)
	}
	return turnedAwayError{err}
}

// deleteStrandedPods removes the pods of nodes that have vanished.
func (c *controller) deleteStrandedPods(ctx context.Context, in *plan.Input) error {
	for node, pods := range in.Pods {
		if _, exists := c.nodes.Get("", node); exists {
			continue
		}
		for _, pod := range pods {
			if object, exists := c.podObject(pod.Name); exists && pod.Rollout == in.Rollout.Name {
				if err := c.podAPI.DeleteNow(ctx, object); err != nil {
					return fmt.Errorf("delete pod %s: %w", pod.Name, err)
				}
			}
		}
	}
	return nil
}
