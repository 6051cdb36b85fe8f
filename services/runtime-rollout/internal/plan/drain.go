package plan

import (
	"cmp"
	"slices"

	"shoal.dev/shared/api/v1alpha1"
)

func vacating(n *node) bool {
	return n.record.Work != nil && n.record.Work.Steps[0].Kind == v1alpha1.StepVacate
}

// occupantsOf are the pods that the strategy's drain is about.
func (p *planner) occupantsOf(n *node) (occupants []Occupant, known bool) {
	drain := p.spec.Strategy.Drain
	if drain == nil {
		return nil, true
	}
	occupants, known = p.Occupants(n.Name)
	if drain.Pods != v1alpha1.DrainSandboxed {
		return occupants, known
	}
	sandboxes := p.sandboxesOn(n, p.handlersOn(n))
	return slices.DeleteFunc(slices.Clone(occupants), func(o Occupant) bool { return !slices.Contains(sandboxes, o.key()) }), known
}

// remainingOn names the pods that must still leave the node, each with what keeps it from being evicted.
func (p *planner) remainingOn(n *node) (names []string, known bool) {
	handlers := p.dropped(n)
	if p.inPlace() {
		handlers = p.handlersOn(n)
	}
	// A drain spares the sandboxes of DaemonSets, but they too must end before their runtime goes.
	sandboxes := p.sandboxesOn(n, handlers)
	occupants, known := p.occupantsOf(n)
	for _, occupant := range occupants {
		name := occupant.key()
		if why := cmp.Or(p.spares(occupant), occupant.Refusal); why != "" {
			name += " (" + why + ")"
		}
		names = append(names, name)
		sandboxes = slices.DeleteFunc(sandboxes, func(name string) bool { return name == occupant.key() })
	}
	return append(names, sandboxes...), known
}

// evictions are due once the node is cordoned.
func (p *planner) evictions(n *node) []Occupant {
	if !vacating(n) || !n.Unschedulable {
		return nil
	}
	occupants, _ := p.occupantsOf(n)
	return slices.DeleteFunc(slices.Clone(occupants), func(o Occupant) bool { return o.Terminating || p.spares(o) != "" })
}

// spares says why evicting the pod would lose something that the strategy has not given up.
func (p *planner) spares(occupant Occupant) string {
	drain := p.spec.Strategy.Drain
	switch {
	case occupant.Terminating:
	case occupant.Unmanaged && !drain.Force:
		return "it has no controller: set drain.force"
	case occupant.HasEmptyDir && !drain.DeleteEmptyDirData:
		return "it has an emptyDir: set drain.deleteEmptyDirData"
	}
	return ""
}

func (o Occupant) key() string { return o.Namespace + "/" + o.Name }
