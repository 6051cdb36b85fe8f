package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/guard"
	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/payload"
)

// crashesToGiveUp is how often the runtime may be seen crashed before a payload is stopped.
const crashesToGiveUp = 3

// runStage runs a payload's own commands under the guard.
func (t *task) runStage(ctx context.Context) error {
	patterns, err := t.node.Patterns()
	if err = cmp.Or(t.checkKVM(), err, t.checkRestart(ctx), t.checkDisks(0, []string{t.node.Config})); err != nil || t.order.Action == job.Check {
		return err
	}
	ours := union(t.handlers(), t.shelf.Handlers)
	if err := t.checkUnused(ctx, ours); err != nil {
		return err
	}
	if err := t.linkContainerd(); err != nil {
		return err
	}
	var after cri.Status
	err = t.guarded(ctx, patterns, func(armed *guard.Guard) error {
		started, err := t.node.Runtime.UnitState(ctx)
		if err != nil {
			return err
		}
		runner := payload.Runner{
			Root: t.PayloadRoot, Output: t.Output, Monitor: t.monitor(armed),
			Env: append([]string{"CONTAINER_RUNTIME_VERSION=" + t.node.RuntimeVersion}, t.Env...),
			// From 3.29 kata-deploy's cleanup removes its label and exits, instead of setting one.
			ExitSuffices: t.order.Action == job.Uninstall,
		}
		for _, command := range t.order.Stage.Run {
			if err := runner.Run(ctx, command); err != nil {
				return err
			}
		}
		after, err = t.verifyStage(context.WithoutCancel(ctx), armed, started.Since, ours)
		t.noteBackups(armed)
		return err
	})
	if err != nil {
		return err
	}
	if t.order.Action == job.Uninstall && t.order.Stage.Last {
		return t.shelf.Remove()
	}
	// What the payload added beyond the spec's handlers is its own to remove again.
	added := without(slices.Collect(maps.Keys(after.Handlers)), slices.Collect(maps.Keys(t.node.Found.Handlers)))
	t.shelf.Handlers = union(without(ours, unserved(after, ours)), added)
	warn("record the handlers", t.shelf.Prune())
	return nil
}

// monitor notices a runtime that stays down, for a payload would wait for it for ever.
func (t *task) monitor(armed *guard.Guard) func(context.Context) error {
	lastWell, crashes := time.Now(), 0
	return func(ctx context.Context) error {
		armed.Beat()
		_, err := t.node.Runtime.Status(ctx)
		if err == nil {
			lastWell, crashes = time.Now(), 0
			return nil
		}
		if state, _ := t.node.Runtime.UnitState(ctx); state.Crashed() || errors.Is(err, cri.ErrNoService) {
			crashes++
		}
		if crashes >= crashesToGiveUp || time.Since(lastWell) > t.node.Runtime.StartTimeout {
			return t.explainDown(err)
		}
		return nil
	}
}

func (t *task) verifyStage(ctx context.Context, armed *guard.Guard, startedAt uint64, ours []string) (cri.Status, error) {
	armed.Beat()
	state, err := t.node.Runtime.UnitState(ctx)
	if err != nil {
		return cri.Status{}, err
	}
	t.restarted = t.restarted || state.Since != startedAt
	rescued, err := t.rescueSettings(armed, ours)
	if err != nil {
		return cri.Status{}, err
	}
	var wanted, dropped []string
	switch {
	case !t.order.Stage.Last:
	case t.order.Action == job.Install:
		wanted = t.handlers()
	default:
		dropped = t.handlers()
	}
	var status cri.Status
	if state.Up() {
		if status, err = t.node.Runtime.Await(ctx); err != nil {
			return status, t.explainDown(err)
		}
	}
	// A config that the runtime hasn't read would fail at its next start, with no guard to undo it.
	unread := state.Since == startedAt && len(armed.Changed()) > 0
	if !state.Up() || rescued || unread || t.checkServed(status, wanted, dropped) != nil {
		if status, err = t.restart(ctx, armed); err != nil {
			return status, err
		}
	}
	// The payload may have edited the config again after its own restart.
	if _, err := t.node.Patterns(); err != nil {
		return status, t.explainDown(err)
	}
	return status, cmp.Or(t.checkServed(status, wanted, dropped), t.checkOthersServed(status, ours))
}
