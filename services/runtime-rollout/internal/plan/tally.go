package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"shoal.dev/shared/api/v1alpha1"
)

// tally is what the nodes say about the rollout as a whole.
type tally struct {
	// verified counts the Ready nodes at the target, in all and by group.
	verified int
	proven   map[string]bool
	// unavailable counts the nodes that use up the window, and trying marks the groups with an install under way.
	unavailable int
	trying      map[string]bool
	window      int
	// background counts the repairs and adoptions under way.
	background       int
	controlPlaneBusy bool

	// departed are the failures of nodes that have since been deleted.
	departed []v1alpha1.NodeNote
	halt     string
	// good is the revision for nodes that join while the target can't be had.
	good string
}

func (p *planner) count() {
	p.proven, p.trying = map[string]bool{}, map[string]bool{}
	groups, serving := map[string]bool{}, map[string]int{}
	fleet, removed := 0, p.Removed
	for i := range p.nodes {
		n := &p.nodes[i]
		work, failure := n.record.Work, n.record.Failure
		if n.wanted || n.hasFiles() {
			fleet++
		}
		if n.removed {
			removed++
		}
		if n.serves() {
			serving[n.record.Revision]++
		}
		if n.wanted && n.has(p.Target) && n.ready() {
			p.verified++
			p.proven[n.Group] = true
		}
		if reason, _ := p.obstacle(n); n.wanted && reason == "" {
			groups[n.Group] = true
		}

		broken := failure != nil && failure.Halts && !n.Leaving && (!n.ready() || p.stillStopping(n)) || n.serves() && p.wentDownAfterUpdate(n)
		switch {
		case inWindow(work) || broken:
			p.unavailable++
			p.trying[n.Group] = p.trying[n.Group] || broken || work.Task == v1alpha1.TaskInstall
		case work != nil && work.Task != v1alpha1.TaskJoin:
			p.background++
		}
		if n.controlPlane() && (broken || p.occupied(n)) {
			p.controlPlaneBusy = true
		}
	}
	if p.deleting {
		fleet += removed
	}
	p.window = min(max(len(groups), 1)+p.verified+removed, MaxUnavailable(p.spec.Strategy, fleet))
	p.judge(maxFailed(p.spec.Strategy, fleet))
	p.good = p.lastGood(serving)
}

// stillStopping says that the pod of the node's failure may yet restart the runtime, to finish or to undo its change.
func (p *planner) stillStopping(n *node) bool {
	pod := p.podNamed(n, n.record.Failure.Pod)
	return pod != nil && !pod.ended()
}

// judge halts the rollout if the first node of its kind has failed, or too many have.
func (p *planner) judge(maxFailed int) {
	status, standing := &p.Rollout.Status, ""
	if status.Attempt == p.Attempt || p.keepsAttempt() {
		standing = status.Halt
		for _, note := range status.FailedNodes {
			gone := !slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.Name == note.Name })
			if note.Halts && gone && (standing != "" || status.LastGoodRevision != p.Target) {
				p.departed = append(p.departed, note)
			}
		}
	}

	failed := len(p.departed)
	for i := 0; i < len(p.nodes) && p.halt == ""; i++ {
		n := &p.nodes[i]
		failure := n.record.Failure
		if failure == nil || !failure.Halts {
			continue
		}
		failed++
		if n.gaveUpOn(p.Target) && !p.proven[n.Group] {
			p.halt = fmt.Sprintf("the first %s node, %s, failed: %s", n.Group, n.Name, failure.Message)
		} else if failed >= maxFailed {
			p.halt = fmt.Sprintf("failed nodes have reached strategy.maxFailed (%d); %s: %s", maxFailed, n.Name, failure.Message)
		}
	}
	p.halt = cmp.Or(p.halt, standing)
}

// lastGood falls back on the nodes when the status doesn't tell, as after a restore from backup.
func (p *planner) lastGood(serving map[string]int) string {
	if good := p.Rollout.Status.LastGoodRevision; p.Revisions[good] != nil {
		return good
	}
	good := ""
	for revision, nodes := range serving {
		if p.Revisions[revision] == nil || revision == p.Target && p.halt != "" {
			continue
		}
		if good == "" || nodes > serving[good] || nodes == serving[good] && revision < good {
			good = revision
		}
	}
	return good
}

// frozen says that no task may start in the window.
func (p *planner) frozen() bool {
	return p.halt != "" || !p.deleting && (p.spec.Strategy.Paused || p.Refused)
}

// MaxUnavailable is the widest that the window gets in a fleet of that size.
func MaxUnavailable(strategy v1alpha1.Strategy, fleet int) int {
	if strategy.MaxUnavailable == nil {
		return min(scaled(intstr.FromString("25%"), fleet), 50)
	}
	return scaled(*strategy.MaxUnavailable, fleet)
}

func maxFailed(strategy v1alpha1.Strategy, fleet int) int {
	if strategy.MaxFailed == nil {
		return min(scaled(intstr.FromString("5%"), fleet), 5)
	}
	return min(scaled(*strategy.MaxFailed, fleet), v1alpha1.MaxListedNodes)
}

// scaled rounds down, to no less than one node. The CRD admits no value that can't be read.
func scaled(value intstr.IntOrString, fleet int) int {
	nodes, _ := intstr.GetScaledValueFromIntOrPercent(&value, fleet, false)
	return max(nodes, 1)
}
