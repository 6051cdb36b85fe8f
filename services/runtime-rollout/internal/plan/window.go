package plan

import (
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/v1alpha1"
)

// maxBackground keeps a reboot of the whole fleet from starting a pod on every node at once.
const maxBackground = 100

// admit starts the tasks that may start now.
func (p *planner) admit() {
	var queue, joining []*node
	workersRemain := false
	for i := range p.nodes {
		n := &p.nodes[i]
		if p.unstarted(n) && (p.frozen() || n.skipLabelled()) {
			p.withdraw(n)
		}
		if !n.wanted && n.record != noRecord && n.record.Work == nil && (!n.hasFiles() || p.deleting && n.skipLabelled()) {
			*n.edit() = v1alpha1.NodeRecord{Cordoned: n.record.Cordoned}
		}
		if p.orphaning() || p.settled(n) {
			continue
		}
		reason, _ := p.obstacle(n)
		if reason == "" && !p.occupied(n) && !p.startOutsideWindow(n) {
			if p.waitsForWindow(n) {
				queue = append(queue, n)
			}
			if n.wanted && p.joining(n) {
				joining = append(joining, n)
			}
		}
		awaited := reason == "" && n.wanted && !n.has(p.Target) && !n.gaveUpOn(p.Target) && !p.joining(n)
		workersRemain = workersRemain || !n.controlPlane() && (inWindow(n.record.Work) || awaited)
	}

	for turn := firstOfGroup; turn <= last; turn++ {
		for _, n := range queue {
			if p.frozen() || p.unavailable >= p.window || p.starts >= p.MaxStarts {
				break
			}
			if n.record.Work == nil && p.turnOf(n) == turn && p.mayEnterWindow(n, workersRemain) {
				p.startInWindow(n)
				workersRemain = workersRemain || !n.controlPlane()
			}
		}
	}
	// A new node that the window had no room for, or that has failed with the target, is served all the same.
	for _, n := range joining {
		if n.record.Work == nil && (n.record.Failure == nil || !n.record.Failure.Skipped) {
			p.startBeside(n, v1alpha1.TaskJoin, p.good)
		}
	}
}

// unstarted says that a task in the window has not yet changed the node, and can be dropped at no cost.
func (p *planner) unstarted(n *node) bool {
	work := n.record.Work
	return inWindow(work) && (work.Steps[0].Kind == v1alpha1.StepCheck || vacating(n))
}

func (p *planner) settled(n *node) bool {
	if !n.wanted {
		return !n.hasFiles()
	}
	return n.has(p.Target) && !n.restarted()
}

// startOutsideWindow starts what takes no capacity away: repairs, adoptions, and proven revisions on new nodes.
func (p *planner) startOutsideWindow(n *node) bool {
	switch {
	case !n.wanted:
		return false
	case n.record.Revision != "" && (n.record.Lost || n.restarted()):
		return p.startBeside(n, v1alpha1.TaskRepair, n.record.Revision)
	case p.adoptable(n):
		// It must not be installed in the meantime, even if it has to wait for its turn.
		return p.startBeside(n, v1alpha1.TaskAdopt, p.First) || !n.gaveUpOn(p.First)
	case p.joining(n) && !p.frozen() && (p.proven[n.Group] || p.Rollout.Status.LastGoodRevision == p.Target):
		return p.startBeside(n, v1alpha1.TaskJoin, p.Target)
	}
	return false
}

func (p *planner) adoptable(n *node) bool {
	adopt := p.spec.Adopt
	return adopt != nil && len(adopt.NodeLabels) > 0 && p.Revisions[p.First] != nil && !n.hasFiles() && !n.record.NotAdoptable &&
		labels.ValidatedSetSelector(adopt.NodeLabels).Matches(labels.Set(n.Labels))
}

func (p *planner) startBeside(n *node, task v1alpha1.NodeTask, revision string) bool {
	if p.Revisions[revision] == nil || n.gaveUpOn(revision) || n.controlPlane() && p.controlPlaneBusy || p.starts >= p.MaxStarts {
		return false
	}
	if task != v1alpha1.TaskJoin {
		if p.background >= maxBackground {
			return false
		}
		p.background++
	}
	p.begin(n, task, revision)
	return true
}

func (p *planner) waitsForWindow(n *node) bool {
	if !n.wanted {
		return !n.gaveUpOn(removal)
	}
	return !n.has(p.Target) && !n.gaveUpOn(p.Target)
}

// turn orders the nodes that wait for the window.
type turn int

const (
	firstOfGroup turn = iota
	idle
	inUse
	last
)

func (p *planner) turnOf(n *node) turn {
	switch {
	case n.controlPlane():
		return last
	case len(p.sandboxesOn(n, p.handlersOn(n))) > 0:
		return inUse
	case n.wanted && !p.proven[n.Group]:
		return firstOfGroup
	}
	return idle
}

func (p *planner) mayEnterWindow(n *node, workersRemain bool) bool {
	if n.controlPlane() && (workersRemain || p.controlPlaneBusy) || n.wanted && !p.proven[n.Group] && p.trying[n.Group] {
		return false
	}
	// The label goes first. Only in a later plan does an empty node stay empty.
	dropped := p.dropped(n)
	return !n.labelledFor(dropped) && (p.spec.Strategy.Drain != nil || len(p.sandboxesOn(n, dropped)) == 0)
}

func (p *planner) startInWindow(n *node) {
	p.unavailable++
	switch {
	case n.wanted:
		p.trying[n.Group] = true
		p.begin(n, v1alpha1.TaskInstall, p.Target)
	case p.Revisions[n.record.Revision] != nil:
		p.begin(n, v1alpha1.TaskUninstall, n.record.Revision)
	default:
		p.begin(n, v1alpha1.TaskUninstall, p.Target)
	}
}

func (p *planner) begin(n *node, task v1alpha1.NodeTask, revision string) {
	n.edit().Work = &v1alpha1.NodeWork{
		Task: task, Revision: revision, Steps: p.stepsOf(n, task, p.Revisions[revision]), Since: p.Now.UTC(), Machine: n.Machine, Boot: n.Boot,
	}
	n.began, n.stepped = true, true
	p.starts++
	p.controlPlaneBusy = p.controlPlaneBusy || n.controlPlane()
}
