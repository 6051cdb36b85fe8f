package rollout

import (
	"context"

	"golang.org/x/sync/errgroup"

	"shoal.dev/services/runtime-rollout/internal/machineconfig"
	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// syncMachineConfig is the sync of a rollout whose nodes the machine-config operator changes.
func (c *controller) syncMachineConfig(ctx context.Context, rollout *v1alpha1.RuntimeRollout, memory *memory) kit.Outcome {
	installer, deleting := c.machineConfigs(), rollout.DeletionTimestamp != nil
	untouched := len(c.history.Of(rollout.Name)) == 0 && !c.onNodes(rollout)
	switch {
	case deleting && (untouched || rollout.Spec.DeletionPolicy == v1alpha1.DeletionOrphan):
		return c.release(ctx, rollout)
	case !installer.Synced():
		// Any other outcome would be written to a settled rollout's status at each restart.
		return kit.OutcomeOf(rollout.Health(), rollout.Generation)
	case !installer.Served():
		return kit.Waiting("MachineConfigMissing", "spec.machineConfig needs the API machineconfiguration.openshift.io, which the cluster doesn't have")
	case !deleting:
		if err := c.rollouts.AddFinalizer(ctx, rollout, v1alpha1.RolloutFinalizer); err != nil {
			return kit.Failed(err)
		}
	}

	refusal, err := c.acceptMachineConfig(ctx, rollout, installer)
	if err != nil {
		return kit.Failed(err)
	}
	in := c.inputOf(rollout, memory, refusal != nil)
	if in == nil {
		return *refusal
	}
	next := machineconfig.Next(in, installer.Observe(rollout.Spec.MachineConfig))
	if err := c.relabel(ctx, in, next.Changes[:min(len(next.Changes), maxChanges)]); err != nil {
		return kit.Failed(err)
	}
	next.Status.Health = rollout.Status.Health
	rollout.Status = next.Status

	if next.Withdraw {
		if gone, err := installer.Withdraw(ctx, rollout); err != nil {
			return kit.Failed(err)
		} else if gone && next.Vacated {
			return c.release(ctx, rollout)
		}
	}
	classesInUse, err := c.tidy(ctx, rollout, refusal == nil, next.Needed)
	switch {
	case refusal != nil && !deleting:
		return *refusal
	case err != nil:
		return kit.Failed(err)
	case next.Outcome.State == kit.StateDone && len(next.Changes) > maxChanges:
		return kit.Waiting("Progressing", "the nodes have the runtime, and are being labelled")
	}
	c.noteSettled(memory, next.Outcome.State == kit.StateDone && !classesInUse)
	return next.Outcome
}

// acceptMachineConfig is accept, and also hands an accepted spec to the machine-config operator.
func (c *controller) acceptMachineConfig(ctx context.Context, rollout *v1alpha1.RuntimeRollout, installer *machineconfig.Installer) (*kit.Outcome, error) {
	if refusal := machineconfig.Refuse(rollout, selectorOf(rollout), installer.Observe(rollout.Spec.MachineConfig), func(other string) bool {
		_, exists := c.rollouts.Get("", other)
		return exists
	}); refusal != nil {
		return refusal, nil
	}
	if refusal, err := c.accept(ctx, rollout); refusal != nil || err != nil || rollout.DeletionTimestamp != nil {
		return refusal, err
	}
	return nil, installer.Apply(ctx, rollout)
}

func (c *controller) relabel(ctx context.Context, in *plan.Input, changes []plan.Change) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, change := range changes {
		group.Go(func() error { return c.carryOut(ctx, in, change) })
	}
	return group.Wait()
}
