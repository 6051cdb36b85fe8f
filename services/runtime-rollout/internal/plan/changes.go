package plan

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
)

// changes lists what must be done for the cluster to agree with the records.
func (p *planner) changes() []Change {
	keys := labelKeys{revision: v1alpha1.RevisionLabelPrefix + p.Rollout.Name}
	for _, handler := range p.handlers {
		keys.handlers = append(keys.handlers, v1alpha1.HandlerLabel(handler))
	}

	var urgent, other []Change
	for i := range p.nodes {
		n := &p.nodes[i]
		change := Change{Node: n.Node, Recall: n.recalled, Start: p.podToStart(n), Evict: p.evictions(n), Removed: n.removed}
		change.Delete, change.Limit = p.podsToEnd(n)
		change.Patch = p.patchOf(n, keys, change.Start)
		if n.failed {
			change.Failure = n.record.Failure
		}
		switch {
		case n.edited && change.Patch != nil || change.Start != nil:
			urgent = append(urgent, change)
		case change.Patch != nil || len(change.Delete)+len(change.Limit)+len(change.Evict) > 0:
			other = append(other, change)
		}
	}
	return append(urgent, other...)
}

func (p *planner) podToStart(n *node) *Start {
	work := n.record.Work
	if work == nil || vacating(n) || p.waived(work.Steps[0]) || !p.due(work.Since) ||
		slices.ContainsFunc(p.Pods[n.Name], func(pod *Pod) bool { return !pod.ended() }) || p.currentPod(n) != nil {
		return nil
	}
	return &Start{Name: p.podName(n), Work: work, Fresh: n.began}
}

func (p *planner) podsToEnd(n *node) (done, limit []*Pod) {
	for _, pod := range p.Pods[n.Name] {
		switch {
		case pod.Rollout != p.Rollout.Name || pod.Terminating || pod == n.recalled:
		case n.record.Work != nil && pod == p.currentPod(n):
		case n.record.Failure == nil || pod.Name != n.record.Failure.Pod:
			done = append(done, pod)
		case !pod.ended() && !pod.Limited:
			limit = append(limit, pod)
		}
	}
	return done, limit
}

func (p *planner) patchOf(n *node, keys labelKeys, start *Start) *NodePatch {
	patch := NodePatch{Unschedulable: p.cordon(n), Taints: p.liftTaints(n), Labels: p.relabel(n, keys, start)}
	stored := n.Record(p.Rollout.Name)
	if !n.edited && patch.Unschedulable == nil && patch.Taints == nil && patch.Labels == nil {
		return nil
	}
	patch.Record = Stored(n.record)
	if reflect.DeepEqual(patch, NodePatch{Record: stored}) {
		return nil
	}
	return ptr.To(patch)
}

// Stored is the record as it is kept on the Node: not at all, if it is empty.
func Stored(record *v1alpha1.NodeRecord) *v1alpha1.NodeRecord {
	if reflect.DeepEqual(record, noRecord) {
		return nil
	}
	return record
}

// cordon closes a node for its drain, and reopens only what the rollout itself closed.
func (p *planner) cordon(n *node) *bool {
	switch {
	case vacating(n) && p.spec.Strategy.Drain != nil && !n.Unschedulable:
		n.edit().Cordoned = true
		return ptr.To(true)
	case n.record.Cordoned && (n.record.Work == nil || n.began):
		n.edit().Cordoned = false
		return ptr.To(false)
	}
	return nil
}

func (p *planner) liftTaints(n *node) *[]corev1.Taint {
	if !p.startupTainted(n) || !p.open(n) || n.restarted() {
		return nil
	}
	return p.TaintsOnceVerified(n.Node)
}

// TaintsOnceVerified are the node's taints less the start-up taints that no other rollout still needs, or nil if those are the same.
func (in *Input) TaintsOnceVerified(n *Node) *[]corev1.Taint {
	remaining := slices.DeleteFunc(slices.Clone(n.Taints), func(taint corev1.Taint) bool {
		return slices.Contains(in.Rollout.Spec.StartupTaints, taint.Key) && !slices.ContainsFunc(in.Others, func(other Peer) bool {
			record := n.Record(other.Name)
			verified := record != nil && record.Revision != "" && !record.Lost
			return !verified && slices.Contains(other.StartupTaints, taint.Key) && Selects(other.Selector, n)
		})
	})
	if len(remaining) == len(n.Taints) {
		return nil
	}
	return &remaining
}

// open says that the node may take new sandboxes.
func (p *planner) open(n *node) bool {
	if work := n.record.Work; work != nil {
		applying := work.Steps[0].Kind == v1alpha1.StepApply
		if vacating(n) || work.Task == v1alpha1.TaskUninstall || applying && (p.inPlace() || n.record.Cordoned) {
			return false
		}
	}
	return n.wanted && n.serves()
}
