package rollout

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const retryHint = "fix the cause, then change the spec or the annotation " + v1alpha1.RetryAnnotation

// podName matches the name in an admission error, which differs with each try and would rewrite the status.
var podName = regexp.MustCompile(`^(pods|Pod) "[^"]*" `)

// outcome says how the rollout stands, the most pressing matter first.
func (p *progress) outcome(rollout *v1alpha1.RuntimeRollout) kit.Outcome {
	var refusal turnedAwayError
	turnedAway := errors.As(p.err, &refusal)
	switch {
	case p.Status.Halt != "":
		return kit.Stalled("Halted", "%s; %s", p.Status.Halt, retryHint).Retry(p.err)
	case turnedAway && p.Status.Nodes.Updated > 0 && p.Moving > 1:
		// A quota that admits some pods only slows the rollout.
		return p.standing(rollout).Retry(p.err)
	case turnedAway:
		return kit.Stalled("PodRefused", "the API server refuses the node pod, which %s", podName.ReplaceAllString(refusal.Error(), "")).Retry(p.err)
	case p.err != nil:
		return kit.Failed(p.err)
	}
	return p.standing(rollout)
}

func (p *progress) standing(rollout *v1alpha1.RuntimeRollout) kit.Outcome {
	status, counts := &p.Status, p.Status.Nodes
	deleting := rollout.DeletionTimestamp != nil
	updated := fmt.Sprintf("%d of %d nodes run revision %s", counts.Updated, counts.Selected, status.Revision)
	waiting := slices.IndexFunc(status.ActiveNodes, func(note v1alpha1.NodeNote) bool {
		return note.Reason == "WaitingForSandboxes" || note.Reason == "Draining"
	})

	switch {
	case p.Stuck != nil:
		return kit.Waiting(p.Stuck.Reason, "%s", cause(*p.Stuck))
	case counts.Failed > 0 && p.InWindow == 0:
		return kit.Stalled("NodesFailed", "%s; %s, and %d failed; %s", cause(status.FailedNodes[0]), updated, counts.Failed, retryHint)
	case rollout.Spec.Strategy.Paused && !deleting && (p.Outstanding > 0 || counts.Removing > 0):
		return kit.Waiting("Paused", "spec.strategy.paused is set; %s", updated)
	case waiting >= 0:
		return kit.Waiting(status.ActiveNodes[waiting].Reason, "%s", cause(status.ActiveNodes[waiting]))
	case deleting && p.Moving == 0 && len(status.SkippedNodes) > 0:
		return kit.Waiting("WaitingForNodes", "%s; to leave the runtime there, label it %s=true", cause(status.SkippedNodes[0]), v1alpha1.SkipLabel)
	case deleting || counts.Removing > 0 && p.Outstanding == 0:
		return kit.Waiting("Uninstalling", "%d nodes still have the runtime and shouldn't", counts.Removing)
	case counts.Selected == 0:
		return kit.Waiting("NoNodes", "no node matches spec.nodeSelector and spec.tolerations")
	case counts.Skipped == counts.Selected && p.Passing > 0:
		// Every node registers as NotReady, so this is how each scale from zero begins.
		return kit.Waiting("WaitingForNodes", "%s", cause(status.SkippedNodes[0]))
	case counts.Skipped == counts.Selected:
		return kit.Stalled("NoEligibleNodes", "all %d selected nodes were skipped; %s", counts.Selected, cause(status.SkippedNodes[0]))
	case p.Outstanding > 0 || counts.Failed > 0 || counts.Available == 0 || p.Verified == 0 || !p.complete:
		return kit.Waiting("Progressing", "%s", updated)
	case counts.Skipped > 0:
		return kit.Done("RolledOut", "%s, and %d were skipped; %s", updated, counts.Skipped, cause(status.SkippedNodes[0]))
	}
	return kit.Done("RolledOut", "%s", updated)
}

func cause(note v1alpha1.NodeNote) string { return "node " + note.Name + ": " + note.Message }
