package plan

import (
	"maps"
	"slices"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Summary is how the rollout stands once the plan is carried out.
type Summary struct {
	// Status has all fields but the conditions.
	Status v1alpha1.RuntimeRolloutStatus
	// Outstanding counts the selected nodes that have yet to be brought to the target.
	Outstanding int
	// Verified counts the selected nodes that are at the target, also while they are checked after a reboot.
	Verified int
	// Passing counts the skipped nodes that are only on their way into the cluster, or out of it.
	Passing int
	// Moving counts the nodes with a task in progress, and InWindow those of them that use the window.
	Moving, InWindow int
	// Stuck is a node whose pod can't start.
	Stuck *v1alpha1.NodeNote
	// Needed are the revisions that some node has or is getting.
	Needed map[string]bool
	// Draining are the nodes whose occupants must stay known.
	Draining []string
}

func (p *planner) summary() Summary {
	s := Summary{Needed: map[string]bool{}, Status: v1alpha1.RuntimeRolloutStatus{
		Revision: p.Target, LastGoodRevision: p.Rollout.Status.LastGoodRevision,
		Attempt: p.Attempt, Halt: p.halt, FailedNodes: p.departed,
	}}
	if p.keepsAttempt() {
		s.Status.Attempt = p.Rollout.Status.Attempt
	}
	byRevision := map[string]int32{}
	for i := range p.nodes {
		n := &p.nodes[i]
		if n.record.Revision != "" {
			byRevision[n.record.Revision]++
		}
		p.sumUp(n, &s)
	}
	for _, revision := range slices.Sorted(maps.Keys(byRevision)) {
		count := v1alpha1.RevisionCount{Revision: revision, Nodes: byRevision[revision]}
		if runtime := p.Revisions[revision]; runtime != nil && runtime.Payload != nil {
			count.Image = runtime.Payload.Image
		}
		s.Status.Revisions, s.Needed[revision] = append(s.Status.Revisions, count), true
	}
	if s.Outstanding == 0 && p.halt == "" && p.verified > 0 {
		s.Status.LastGoodRevision = p.Target
	}
	return s
}

func (p *planner) sumUp(n *node, s *Summary) {
	counts, work, failure := &s.Status.Nodes, n.record.Work, n.record.Failure
	if n.wanted {
		counts.Selected++
		s.Verified += count(n.has(p.Target))
	}
	if p.open(n) {
		counts.Available++
	}
	if work != nil {
		s.Moving++
		s.InWindow += count(inWindow(work))
		s.Needed[work.Revision] = true
		p.noteWork(n, s)
	}

	reason, message := p.obstacle(n)
	switch {
	case failure != nil && !failure.Skipped:
		counts.Failed++
		s.Outstanding += count(failure.Halts && n.wanted)
		list(&s.Status.FailedNodes, v1alpha1.NodeNote{Name: n.Name, Reason: failure.Reason, Message: failure.Message, Halts: failure.Halts})
	case !n.wanted:
		if n.hasFiles() || work != nil {
			counts.Removing++
			p.noteWait(n, s, reason, message)
		}
	case work != nil:
		counts.Working++
		// Nodes join and reboot all day, and that is no unfinished work.
		routine := work.Task == v1alpha1.TaskJoin || work.Task == v1alpha1.TaskRepair && n.has(p.Target)
		s.Outstanding += count(!routine || work.Revision != p.Target)
	case n.has(p.Target):
		counts.Updated++
		s.Outstanding += count(p.wentDownAfterUpdate(n))
	case failure != nil && n.gaveUpOn(p.Target):
		counts.Skipped++
		Note(&s.Status.SkippedNodes, n.Name, failure.Reason, failure.Message)
	case reason != "":
		counts.Skipped++
		s.Passing += count(n.Leaving || p.joining(n) && !n.skipLabelled())
		Note(&s.Status.SkippedNodes, n.Name, reason, message)
	default:
		counts.Pending++
		s.Outstanding++
		p.noteWait(n, s, "", "")
	}
}

func (p *planner) noteWork(n *node, s *Summary) {
	work := n.record.Work
	reason, message := activities[work.Task], "running "+describe(work)
	switch pod := p.currentPod(n); {
	case vacating(n):
		remaining, _ := p.remainingOn(n)
		reason, message = "WaitingForSandboxes", "waiting for "+kit.Enumerate(remaining)
		if p.spec.Strategy.Drain != nil {
			reason, s.Draining = "Draining", append(s.Draining, n.Name)
		}
		if len(remaining) == 0 {
			message = "closing the node to new pods"
		}
	case work.Since.After(p.Now):
		reason, message = "WaitingForSandboxes", "the node's runtime says that "+work.Declined
	case pod != nil && pod.State == PodStuck:
		reason, message = pod.Reason, kit.Truncate(pod.Message, maxCauseBytes)
		if s.Stuck == nil {
			s.Stuck = &v1alpha1.NodeNote{Name: n.Name, Reason: reason, Message: message}
		}
	}
	Note(&s.Status.ActiveNodes, n.Name, reason, message)
}

// noteWait says what holds up a node without a task, unless that is only the window.
func (p *planner) noteWait(n *node, s *Summary, obstacle, message string) {
	if n.record.Work != nil {
		return
	}
	if sandboxes := p.sandboxesOn(n, p.dropped(n)); len(sandboxes) > 0 {
		Note(&s.Status.ActiveNodes, n.Name, "WaitingForSandboxes", "waiting for "+kit.Enumerate(sandboxes))
	} else if obstacle != "" {
		Note(&s.Status.SkippedNodes, n.Name, obstacle, message)
	}
}

var activities = map[v1alpha1.NodeTask]string{
	v1alpha1.TaskInstall:   "Installing",
	v1alpha1.TaskJoin:      "Installing",
	v1alpha1.TaskRepair:    "Repairing",
	v1alpha1.TaskAdopt:     "Adopting",
	v1alpha1.TaskUninstall: "Uninstalling",
}

// Note adds a node to one of the status' lists, while there is room.
func Note(notes *[]v1alpha1.NodeNote, node, reason, message string) {
	list(notes, v1alpha1.NodeNote{Name: node, Reason: reason, Message: message})
}

func list(notes *[]v1alpha1.NodeNote, note v1alpha1.NodeNote) {
	if len(*notes) < v1alpha1.MaxListedNodes {
		*notes = append(*notes, note)
	}
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
