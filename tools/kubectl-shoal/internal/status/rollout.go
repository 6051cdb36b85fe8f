package status

import (
	"fmt"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit/survey"
)

func rolloutOf(object survey.Object, seen *snapshot) *Rollout {
	status := object.Rollout
	if !object.Observed() {
		// The counts and failures are those of the spec before.
		return &Rollout{}
	}
	counts := status.Nodes
	rollout := &Rollout{Revision: status.Revision, Counts: counts}
	for _, revision := range status.Revisions {
		if revision.Revision == status.Revision {
			rollout.Image = revision.Image
		}
	}
	for _, list := range []struct {
		state State
		notes []v1alpha1.NodeNote
	}{{Degraded, status.FailedNodes}, {Progressing, status.ActiveNodes}, {Skipped, status.SkippedNodes}} {
		for _, note := range list.notes {
			rollout.Nodes = append(rollout.Nodes, Node{Name: note.Name, Standing: Standing{list.state, note.Reason, note.Message}})
		}
	}

	rollout.progress = progress{done: int(counts.Updated), failed: int(counts.Failed), working: int(counts.Working), total: int(counts.Selected)}
	if object.Deleting {
		rollout.progress = progress{failed: int(counts.Failed), total: int(counts.Removing + counts.Failed)}
	}
	for _, live := range seen.rollouts {
		if live.Name == object.Key.Name {
			rollout.listAll(live, status, seen)
		}
	}
	return rollout
}

func adviceFor(object *Object, status *v1alpha1.RuntimeRolloutStatus, nodeNamespace string) (advice []Advice) {
	steer := func(verb string) {
		advice = append(advice, Advice{verb, fmt.Sprintf("kubectl shoal rollout %s %s", verb, object.Name)})
	}
	if object.Reason == "Paused" {
		steer("resume")
	}
	if object.Rollout.Counts.Failed == 0 && object.Reason != "Halted" {
		return advice
	}
	if nodeNamespace != "" {
		advice = append(advice, Advice{"logs", fmt.Sprintf("kubectl -n %s logs -l %s=%s --prefix", nodeNamespace, v1alpha1.RolloutLabel, object.Name)})
	}
	steer("retry")
	if good := status.LastGoodRevision; good != "" && good != status.Revision && object.Owner == "" && !object.Deleting {
		steer("undo")
	}
	return advice
}
