package plan

import (
	"slices"

	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
)

// labelKeys are built once, and not for each node.
type labelKeys struct {
	revision string
	// handlers are in the order of the target's.
	handlers []string
}

type relabelling struct {
	current map[string]string
	changes map[string]*string
}

// set removes the label if the value is empty.
func (r *relabelling) set(key, value string) {
	current, present := r.current[key]
	if current == value && present == (value != "") {
		return
	}
	if r.changes == nil {
		r.changes = map[string]*string{}
	}
	if r.changes[key] = nil; value != "" {
		r.changes[key] = ptr.To(value)
	}
}

// clear removes those of the labels that the node has with that very value.
func (r *relabelling) clear(labels map[string]string) {
	for key, value := range labels {
		if r.current[key] == value {
			r.set(key, "")
		}
	}
}

func (p *planner) relabel(n *node, keys labelKeys, start *Start) map[string]*string {
	r := relabelling{current: n.Labels}
	r.set(keys.revision, n.record.Revision)

	// A node pool sets the label in advance, for an autoscaler to see. The start-up taint keeps pods off meanwhile.
	// It does go from a node that must be emptied, as that waits for the label to be gone.
	emptying := vacating(n) || !n.wanted && n.hasFiles()
	if preset := n.record.Revision == "" && !p.deleting && p.startupTainted(n) && !emptying; !preset {
		for i, handler := range p.handlers {
			value := ""
			if p.open(n) && slices.Contains(n.record.Handlers, handler) && p.keeps(n, handler) {
				value = "true"
			}
			r.set(keys.handlers[i], value)
		}
	}
	if stored := n.Record(p.Rollout.Name); stored != nil {
		for _, handler := range stored.Handlers {
			if !slices.Contains(p.handlers, handler) {
				r.set(v1alpha1.HandlerLabel(handler), "")
			}
		}
		if n.removed {
			p.clearPayloadLabels(&r, p.Revisions[stored.Work.Revision])
		}
	}
	if start != nil {
		for _, stage := range StagesOf(p.Revisions[start.Work.Revision], start.Work.Task) {
			if start.Work.Steps[0] == (v1alpha1.NodeStep{Kind: v1alpha1.StepApply, Name: stage.Name}) {
				r.clearDone(stage)
			}
		}
	}
	return r.changes
}

// keeps says that the task in progress, if any, leaves the handler on the node.
func (p *planner) keeps(n *node, handler string) bool {
	if n.record.Work == nil {
		return true
	}
	next := p.Revisions[n.record.Work.Revision]
	return next != nil && slices.Contains(next.HandlerNames(), handler)
}

func (p *planner) clearPayloadLabels(r *relabelling, runtime *v1alpha1.Runtime) {
	if p.spec.Adopt != nil {
		r.clear(p.spec.Adopt.NodeLabels)
	}
	if runtime != nil && runtime.Commands != nil {
		for _, stage := range slices.Concat(runtime.Commands.Install, runtime.Commands.Uninstall) {
			r.clearDone(stage)
		}
	}
}

func (r *relabelling) clearDone(stage v1alpha1.Stage) {
	for _, command := range stage.Run {
		r.clear(command.DoneLabels)
	}
}
