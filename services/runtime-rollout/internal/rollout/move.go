package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"shoal.dev/services/runtime-rollout/internal/plan"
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
	if change.Recall != nil {
		if err := c.deletePod(ctx, change.Recall, c.podAPI.Delete); err != nil {
			return err
		}
	}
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
