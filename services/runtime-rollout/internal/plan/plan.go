// Package plan decides what a rollout does next. It is pure: the same input gives the same plan.
//
// Each node's record is first brought up to date with what has happened (observe.go, advance.go),
// then new work is admitted (window.go, tasks.go). Labels, taints, cordons and pods all follow
// from the records (changes.go), and so does the status (summary.go).
package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
)

// Plan is the next move of one rollout.
type Plan struct {
	// Changes are independent of each other. Those that move work along come first.
	Changes []Change
	Summary
	// Recheck is the time until the next deadline, or zero.
	Recheck time.Duration
}

// Change is what to do on one node, in the order of its fields.
type Change struct {
	Node *Node
	// Recall is a pod that was dropped before it started. It must be gone before the record forgets it.
	Recall *Pod
	// Patch is nil if the Node stays as it is.
	Patch *NodePatch
	// Delete are pods that have served their purpose, and Limit those that must stop at the node timeout.
	Delete, Limit []*Pod
	Start         *Start
	Evict         []Occupant

	// Failure is set when the node has just failed or been skipped, and Removed when it has just been uninstalled.
	Failure *v1alpha1.NodeFailure
	Removed bool
}

// NodePatch is a change to a Node.
type NodePatch struct {
	// Record is nil to remove the rollout's record.
	Record *v1alpha1.NodeRecord
	// Labels maps to nil those that are removed.
	Labels        map[string]*string
	Unschedulable *bool
	// Taints is the whole new list, if it changes.
	Taints *[]corev1.Taint
}

// Start is a pod to create.
type Start struct {
	Name string
	Work *v1alpha1.NodeWork
	// Fresh says that the task begins with this pod, so that nothing is lost if it is withdrawn.
	Fresh bool
}

// planner holds what is worked out once for all nodes.
type planner struct {
	*Input
	spec     *v1alpha1.RuntimeRolloutSpec
	target   *v1alpha1.Runtime
	handlers []string
	deleting bool
	nodes    []node

	tally
	starts  int
	recheck time.Duration
}

// Next plans the next move.
func Next(in *Input) Plan {
	p := &planner{
		Input: in, spec: &in.Rollout.Spec, target: in.Revisions[in.Target],
		deleting: in.Rollout.DeletionTimestamp != nil, nodes: make([]node, len(in.Nodes)),
	}
	p.handlers = p.target.HandlerNames()
	for i, observed := range in.Nodes {
		p.nodes[i] = p.nodeOf(observed)
		p.observe(&p.nodes[i])
	}
	p.count()
	p.admit()
	changes := p.changes()
	return Plan{Changes: changes, Summary: p.summary(), Recheck: p.recheck}
}

// due says whether the time has come, and otherwise asks to be woken then.
func (p *planner) due(at time.Time) bool {
	wait := at.Sub(p.Now)
	if wait > 0 && (p.recheck == 0 || wait < p.recheck) {
		p.recheck = wait
	}
	return wait <= 0
}

// overdue is due for a timeout, which an API outage starts anew.
func (p *planner) overdue(since time.Time, timeout time.Duration) bool {
	if p.LastOutage.After(since) {
		since = p.LastOutage
	}
	return p.due(since.Add(timeout))
}

// inPlace says that the payload overwrites its files, so that it can't change under a sandbox.
func (p *planner) inPlace() bool { return p.target.Commands != nil }

// keepsAttempt says that the edit which changed the attempt was refused, and so retries nothing. A deletion is never refused.
func (p *planner) keepsAttempt() bool { return p.Refused && !p.deleting }

// orphaning says that the rollout is deleted, and leaves nodes as they are.
func (p *planner) orphaning() bool {
	return p.deleting && p.spec.DeletionPolicy == v1alpha1.DeletionOrphan
}
