package plan

import (
	"math"
	"slices"

	"shoal.dev/shared/api/v1alpha1"
)

// Outlook is what a rollout would do from here on, if every task succeeded.
type Outlook struct {
	Nodes []Fate
	// Window is the most nodes that would be worked on at once, or zero where another operator decides.
	Window int
	// Halt is the halt that would still hold.
	Halt string
}

// Fate is what would happen to one node that is selected, or has the runtime.
type Fate struct {
	Node string
	// Revision is the one that the node has now.
	Revision string
	// Task is empty if nothing would be done. Skip then says why, unless the node is up to date.
	Task v1alpha1.NodeTask
	Skip string
	// Reboots says that the node would be rebooted, and not only its runtime restarted.
	Reboots bool
	// Evictions are the pods that a drain would evict, if Drains.
	Drains    bool
	Evictions []string
	// Awaited are the pods that would have to end by themselves first.
	Awaited []string
}

// Forecast gives each node the task that Next would give it in its turn.
func Forecast(in *Input) Outlook {
	unbounded := *in
	unbounded.MaxStarts = math.MaxInt
	p := &planner{Input: &unbounded, spec: &in.Rollout.Spec, target: in.Revisions[in.Target], deleting: in.Rollout.DeletionTimestamp != nil}
	p.handlers = p.target.HandlerNames()
	for _, observed := range in.Nodes {
		n := p.nodeOf(observed)
		if p.observe(&n); n.wanted || n.hasFiles() {
			p.nodes = append(p.nodes, n)
		}
	}
	p.count()
	outlook := Outlook{Window: MaxUnavailable(p.spec.Strategy, len(p.nodes)), Halt: p.halt}
	for i := range p.nodes {
		outlook.Nodes = append(outlook.Nodes, p.fateOf(&p.nodes[i]))
	}
	return outlook
}

func (p *planner) fateOf(n *node) Fate {
	fate := Fate{Node: n.Name, Revision: n.record.Revision}
	if n.record.Work != nil && p.obsolete(n) {
		p.withdraw(n)
	}
	if n.record.Work == nil {
		if p.orphaning() || p.settled(n) {
			return fate
		}
		if _, fate.Skip = p.obstacle(n); fate.Skip != "" {
			return fate
		}
		// The limits on what runs at once only delay a node.
		p.background, p.controlPlaneBusy = 0, false
		// A repair of an older revision is followed by the upgrade, which is what matters here.
		outdated := n.record.Revision != "" && n.record.Revision != p.Target && p.waitsForWindow(n)
		if outdated || !p.startOutsideWindow(n) && p.waitsForWindow(n) {
			p.startInWindow(n)
		}
	}
	work := n.record.Work
	if work == nil {
		if failure := n.record.Failure; failure != nil {
			fate.Skip = "it has failed with this spec, and waits for a retry: " + failure.Message
		}
		return fate
	}

	fate.Task, fate.Awaited = work.Task, p.sandboxesOn(n, p.dropped(n))
	if slices.ContainsFunc(work.Steps, func(step v1alpha1.NodeStep) bool { return step.Kind == v1alpha1.StepVacate }) {
		fate.Drains = p.spec.Strategy.Drain != nil
		fate.Awaited, _ = p.remainingOn(n)
		occupants, _ := p.occupantsOf(n)
		for _, occupant := range occupants {
			if p.spares(occupant) == "" {
				fate.Evictions = append(fate.Evictions, occupant.key())
			}
		}
		fate.Awaited = slices.DeleteFunc(fate.Awaited, func(pod string) bool { return slices.Contains(fate.Evictions, pod) })
	}
	return fate
}

// Selection says which nodes the rollout asks for or, once it is deleted, asked for. It needs only the rollouts of the input.
func Selection(in *Input) func(*Node) bool {
	p := &planner{Input: in, spec: &in.Rollout.Spec}
	return func(n *Node) bool { return p.nodeOf(n).wanted }
}
