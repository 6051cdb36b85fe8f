package status

import (
	"cmp"
	"slices"

	"shoal.dev/services/runtime-rollout/preview"
	"shoal.dev/shared/api/v1alpha1"
)

// listAll replaces the nodes that the status names with all of the rollout's. Their records are ahead of the status, which is written once a second.
func (r *Rollout) listAll(live *v1alpha1.RuntimeRollout, status *v1alpha1.RuntimeRolloutStatus, seen *snapshot) {
	selects := preview.Selection(live, seen.rollouts)
	notes := map[string]Standing{}
	for _, node := range r.Nodes {
		notes[node.Name] = node.Standing
	}
	r.Nodes, r.progress, r.complete = nil, progress{}, true
	for _, observed := range seen.nodes {
		record, selected := observed.Record(live.Name), selects(observed)
		if record == nil && !selected {
			continue
		}
		record = cmp.Or(record, &v1alpha1.NodeRecord{})
		goal := status.Revision
		if !selected || live.DeletionTimestamp != nil {
			goal = ""
		}
		node := Node{Name: observed.Name, Revision: record.Revision, Standing: standingOf(record, goal, status.Attempt, notes[observed.Name])}
		r.Nodes = append(r.Nodes, node)
		r.progress.add(node.State)
	}
}

func (p *progress) add(state State) {
	p.total++
	switch state {
	case Healthy:
		p.done++
	case Degraded:
		p.failed++
	case Progressing:
		p.working++
	}
}

var activities = map[v1alpha1.NodeTask]string{
	v1alpha1.TaskRepair: "Repairing", v1alpha1.TaskAdopt: "Adopting", v1alpha1.TaskUninstall: "Uninstalling",
}

// standingOf reads a node's record, given the revision that it should have and what the status notes of it.
func standingOf(record *v1alpha1.NodeRecord, goal, attempt string, note Standing) Standing {
	work, failure := record.Work, record.Failure
	// Only the status knows of a sandbox, a drain or an image pull that holds a node up.
	heldUp := note.State == Progressing && !slices.Contains([]string{"Installing", "Repairing", "Adopting", "Uninstalling"}, note.Reason)
	switch {
	case work != nil && heldUp:
		return note
	case work != nil && record.Revision != "":
		return Standing{State: Progressing, Reason: cmp.Or(activities[work.Task], "Upgrading")}
	case work != nil:
		return Standing{State: Progressing, Reason: cmp.Or(activities[work.Task], "Installing")}
	case failure != nil && failure.Attempt == attempt && failure.Skipped:
		return Standing{Skipped, failure.Reason, failure.Message}
	case failure != nil && failure.Attempt == attempt:
		return Standing{Degraded, failure.Reason, failure.Message}
	case record.Revision == goal && record.Touched == "" && goal == "":
		return Standing{State: Healthy, Reason: "Uninstalled"}
	case record.Revision == goal && record.Touched == "" && !record.Lost:
		return Standing{State: Healthy, Reason: "Verified"}
	case heldUp || note.State == Skipped:
		return note
	}
	return Standing{State: Pending, Reason: "Pending"}
}
