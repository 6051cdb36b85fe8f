package machineconfig

import (
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const reasonSandboxes = "WaitingForSandboxes"

// outcome says how the rollout stands, the most pressing matter first.
func (p *planner) outcome() kit.Outcome {
	status, counts := &p.Status, p.Status.Nodes
	updated := fmt.Sprintf("%d of %d nodes run revision %s", counts.Updated, counts.Selected, status.Revision)
	outstanding := counts.Pending+counts.Working > 0
	inUse := slices.IndexFunc(status.ActiveNodes, func(note v1alpha1.NodeNote) bool { return note.Reason == reasonSandboxes })
	// Nodes lose the runtime in the pool that they return to.
	home := p.cluster.Pools[v1alpha1.WorkerPool]
	if p.onMaster() {
		home = p.pool
	}

	switch renderFault, loggingFault := p.renderFault(), p.loggingFault(); {
	case counts.Failed > 0:
		return kit.Stalled("NodesFailed", "%s; %s, and %d failed", cause(status.FailedNodes[0]), updated, counts.Failed)
	case !p.deleting && loggingFault != "":
		return kit.Stalled("LoggingRefused", "ContainerRuntimeConfig %s: %s", p.cluster.Logging.Name, loggingFault)
	case !p.deleting && renderFault != "":
		return kit.Stalled("PoolDegraded", "MachineConfigPool %s: %s", p.spec.Pool, renderFault)
	case p.frozen() && (outstanding || counts.Removing > 0):
		return kit.Waiting("Paused", "spec.strategy.paused is set; %s", updated)
	case !p.deleting && !p.rendered:
		return kit.Waiting(v1alpha1.ReasonRendering, "the machine-config operator has yet to render revision %s for MachineConfigPool %s", status.Revision, p.spec.Pool)
	case outstanding && p.pool.Spec.Paused:
		return pausedPool(p.pool, updated)
	case inUse >= 0:
		return kit.Waiting(reasonSandboxes, "%s", cause(status.ActiveNodes[inUse]))
	case counts.Removing > 0 && home != nil && home.Spec.Paused:
		return pausedPool(home, fmt.Sprintf("%d nodes still have the runtime and shouldn't", counts.Removing))
	case counts.Removing > 0 && !outstanding:
		return kit.Waiting("Uninstalling", "%d nodes still have the runtime and shouldn't", counts.Removing)
	case p.deleting:
		return kit.Waiting("Uninstalling", "the machine-config operator has yet to let go of MachineConfigPool %s and its configuration", p.spec.Pool)
	case counts.Selected == 0:
		return kit.Waiting("NoNodes", "no node matches spec.nodeSelector")
	case counts.Skipped == counts.Selected:
		return kit.Stalled("NoEligibleNodes", "all %d selected nodes were skipped; %s", counts.Selected, cause(status.SkippedNodes[0]))
	case outstanding && counts.Working == 0 && p.blocker != "":
		return kit.Waiting("Progressing", "%s; node %s is cordoned or not Ready, which counts against the pool's maxUnavailable", updated, p.blocker)
	case outstanding:
		return kit.Waiting("Progressing", "%s", updated)
	case counts.Skipped > 0:
		return kit.Done("RolledOut", "%s, and %d were skipped; %s", updated, counts.Skipped, cause(status.SkippedNodes[0]))
	}
	return kit.Done("RolledOut", "%s", updated)
}

func pausedPool(pool *mcfgv1.MachineConfigPool, progress string) kit.Outcome {
	return kit.Waiting("PoolPaused", "MachineConfigPool %s is paused, until its spec.paused is false; %s", pool.Name, progress)
}

func cause(note v1alpha1.NodeNote) string { return "node " + note.Name + ": " + note.Message }

func (p *planner) renderFault() string {
	if p.pool != nil {
		for _, condition := range p.pool.Status.Conditions {
			if condition.Type == mcfgv1.MachineConfigPoolRenderDegraded && condition.Status == corev1.ConditionTrue {
				return condition.Message
			}
		}
	}
	return ""
}

// loggingFault reads the last condition, as the MCO appends one for each change.
func (p *planner) loggingFault() string {
	logging := p.cluster.Logging
	if logging == nil || logging.Status.ObservedGeneration != logging.Generation || len(logging.Status.Conditions) == 0 {
		return ""
	}
	if last := logging.Status.Conditions[len(logging.Status.Conditions)-1]; last.Type == mcfgv1.ContainerRuntimeConfigFailure {
		return last.Message
	}
	return ""
}
