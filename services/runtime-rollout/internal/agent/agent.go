// Package agent carries out one order on a node.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"shoal.dev/services/runtime-rollout/internal/bundle"
	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/distro"
	"shoal.dev/services/runtime-rollout/internal/guard"
	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/verdict"
)

// lockPatience outlasts a guard that has to kill an agent and then restart the slowest runtime.
const lockPatience = 15 * time.Minute

// Agent holds the paths of the agent's own container. None has a default.
type Agent struct {
	HostRoot, PayloadRoot, Bundle string
	// Program is the agent's binary, which the guard runs a copy of.
	Program string
	// Env is the environment of a payload's commands, and Output gets what they print.
	Env    []string
	Output io.Writer
}

// task is one order at work.
type task struct {
	Agent
	order     job.Order
	home      host.Home
	shelf     *bundle.Shelf
	node      *distro.Node
	restarted bool
}

// Run carries out an order. When ctx ends, a change that has begun is finished or undone first.
func (a Agent) Run(ctx context.Context, order job.Order) job.Report {
	t := &task{Agent: a, order: order}
	err := t.run(ctx)
	report := verdict.Report(err)
	if err != nil && ctx.Err() != nil && report.Result != job.Broken && (!t.restarted || errors.Is(err, context.Canceled)) {
		report = verdict.Report(verdict.Failed("Interrupted", "the pod was stopped before it had finished; the runtime's config is as it was"))
	}
	return report
}

func (t *task) run(ctx context.Context) error {
	if err := validate(t.order); err != nil {
		return err
	}
	root, err := host.Open(t.HostRoot)
	if err != nil {
		return err
	}
	defer root.Close()
	unlock, err := lock(ctx, root)
	if err != nil {
		return err
	}
	defer unlock()
	t.home = root.Home()
	if t.order.Action == job.Install || t.order.Action == job.Uninstall {
		defer func() { warn("tidy up", t.home.Tidy()) }()
		if t.restarted, err = guard.Recover(context.WithoutCancel(ctx), t.home); err != nil {
			return verdict.Broken("an earlier change was interrupted, and can't be undone: %w", err)
		}
	}
	t.shelf = bundle.OpenShelf(t.home, t.order.Rollout)

	if t.order.Stage == nil && t.order.Action == job.Uninstall {
		return t.uninstallBundle(ctx)
	}
	switch err := t.inspect(ctx); {
	case err != nil:
		return err
	case t.order.Action == job.Probe:
		if missing := unserved(t.node.Found, t.handlers()); len(missing) > 0 {
			return verdict.Unfit("HandlerNotServed", "the runtime doesn't serve %s", strings.Join(missing, ", "))
		}
		return nil
	case t.order.Stage != nil:
		return t.runStage(ctx)
	default:
		return t.installBundle(ctx)
	}
}

// validate checks the names that become paths and keys, though the API server has too.
func validate(order job.Order) error {
	if !slices.Contains([]job.Action{job.Check, job.Probe, job.Install, job.Uninstall}, order.Action) {
		return verdict.Failed("InvalidOrder", "unknown action %q", order.Action)
	}
	names := []string{order.Rollout}
	if order.Action == job.Install || order.Revision != "" {
		names = append(names, strings.ToLower(order.Revision))
	}
	for _, handler := range order.Handlers {
		names = append(names, handler.Name)
	}
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return verdict.Failed("InvalidOrder", "%q can't name a rollout, a revision or a handler", name)
		}
	}
	return nil
}

func lock(ctx context.Context, root *host.Root) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for {
		if unlock, err = root.TryLock(); !errors.Is(err, host.ErrLocked) {
			return unlock, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, verdict.Failed("NodeLocked", "waited %s: %w", lockPatience, err)
		}
	}
}

// inspect finds the runtime, which must be well before anything is done to it.
func (t *task) inspect(ctx context.Context) (err error) {
	if t.node, err = distro.Detect(ctx, t.home, t.order.Runtime, t.order.Host.ConfigPath); err != nil {
		return err
	}
	if len(t.node.Found.Handlers) == 0 {
		return verdict.Unfit("RuntimeTooOld", "%s doesn't list its handlers, so none can be verified; CRI-O does from 1.30", t.node.RuntimeVersion)
	}
	return nil
}

func (t *task) handlers() []string {
	var names []string
	for _, handler := range t.order.Handlers {
		names = append(names, handler.Name)
	}
	return names
}

// guarded runs a change under the guard. What the patterns match is restored if it fails.
func (t *task) guarded(ctx context.Context, patterns []string, change func(*guard.Guard) error) error {
	armed, err := guard.Arm(ctx, t.home, t.Program, t.node.Runtime, patterns)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err = change(armed); err == nil {
		err = armed.Disarm()
	}
	if err != nil {
		slog.Warn("Undoing the change", "cause", err)
		restarted, undoErr := armed.Undo(ctx)
		if t.restarted = t.restarted || restarted; undoErr != nil {
			// The guard stays armed, and tries again once the agent has gone.
			return verdict.Broken("the runtime didn't come back with its old config: %w; the change had failed: %w", undoErr, err)
		}
		warn("disarm the guard", armed.Disarm())
		if restarted {
			err = fmt.Errorf("undone, and the runtime is up with its old config: %w", err)
		}
	}
	warn("remove the guard", armed.Dismiss(ctx))
	return err
}

func (t *task) restart(ctx context.Context, armed *guard.Guard) (cri.Status, error) {
	armed.Beat()
	t.restarted = true
	slog.Info("Restarting the runtime", "unit", t.node.Runtime.Unit)
	status, err := t.node.Runtime.Restart(ctx)
	armed.Beat()
	return status, t.explainDown(err)
}

func (t *task) explainDown(err error) error {
	if err == nil {
		return nil
	}
	return verdict.Failed("RuntimeDidNotStart", "the runtime didn't start with the new config: %w; see journalctl -u %s on the node", err, t.node.Runtime.Unit)
}

// warn is for housekeeping, which the next run repeats.
func warn(step string, err error) {
	if err != nil {
		slog.Warn("Could not "+step, "error", err)
	}
}
