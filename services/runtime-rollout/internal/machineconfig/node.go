package machineconfig

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const maxCauseBytes = 500

// standing is what a Node should show.
type standing struct {
	record v1alpha1.NodeRecord
	// member gives it the pool's label, and open the labels that the classes select.
	member, open bool
}

func (p *planner) planNode(n Node) {
	stored := n.Record(p.Rollout.Name)
	// The master pool's nodes get the runtime in any case; a selector that disagrees is refused.
	wanted := plan.Selects(p.Selector, n.Node) || p.Refused && stored != nil
	if p.onMaster() {
		wanted = p.member(n)
	}
	var next standing
	switch {
	case wanted && !p.deleting:
		next = p.install(n, p.verify(n, stored))
	case stored != nil || p.member(n) || p.stillHas(n):
		next = p.uninstall(n, stored)
	default:
		return
	}
	if next.record.Revision != "" {
		p.byRevision[next.record.Revision]++
	}
	if next.open {
		p.Status.Nodes.Available++
	}
	p.change(n, stored, next)
}

func (p *planner) member(n Node) bool { return n.hasLabel(v1alpha1.RoleLabel(p.spec.Pool)) }

func (p *planner) handlersOf(revision string) []string {
	if runtime := p.Revisions[revision]; runtime != nil && revision != p.Target {
		return runtime.HandlerNames()
	}
	return p.handlers
}

// verify returns the record of what the node serves: what it has booted into, once its kubelet agrees.
func (p *planner) verify(n Node, stored *v1alpha1.NodeRecord) v1alpha1.NodeRecord {
	revision := p.revisionIn(n.Current)
	handlers := p.handlersOf(revision)
	// A node that is selected again may already be on its way out. A config that we have yet to see proves nothing.
	_, known := p.cluster.Configs[n.Desired]
	losing := known && p.revisionIn(n.Desired) == ""
	switch {
	case revision == "" || losing || n.unlisted(handlers) != "":
		return v1alpha1.NodeRecord{}
	case stored != nil && stored.Revision == revision:
		return v1alpha1.NodeRecord{Revision: revision, Handlers: handlers, VerifiedAt: stored.VerifiedAt}
	case !n.ready():
		return v1alpha1.NodeRecord{}
	}
	return v1alpha1.NodeRecord{Revision: revision, Handlers: handlers, VerifiedAt: p.Now.UTC().Truncate(time.Second)}
}

func (p *planner) install(n Node, verified v1alpha1.NodeRecord) standing {
	counts := &p.Status.Nodes
	counts.Selected++
	next := standing{record: verified, member: p.member(n)}
	next.open = next.member && verified.Revision != ""

	if reason, message := p.obstacle(n); reason != "" && !next.open {
		counts.Skipped++
		plan.Note(&p.Status.SkippedNodes, n.Name, reason, message)
		return next
	}
	// A node joins only a pool that has rendered all of the spec, so that it reboots once, and never for nothing.
	joins := !next.member && p.rendered && !p.frozen()
	if next.member = next.member || joins; next.member && verified.Revision == "" {
		next.record.Touched = p.Target
	}

	arrived := p.revisionIn(n.Current) == p.Target
	switch unlisted := n.unlisted(p.handlers); {
	case !p.member(n):
		counts.Pending++
	case n.degraded():
		p.fail(n, &next, p.Target, n.State, cmp.Or(n.Reason, "the machine-config operator gives no reason"))
	case verified.Revision == p.Target:
		counts.Updated++
	case arrived && n.ready() && unlisted != "":
		p.fail(n, &next, p.Target, "HandlerMissing", "it runs "+n.Current+", but its container runtime doesn't serve the handler "+unlisted)
	case arrived || n.moving():
		counts.Working++
		p.work(n, &next, v1alpha1.TaskInstall, "Installing")
	default:
		counts.Pending++
	}
	if p.blocker == "" && p.member(n) && !n.moving() && (n.Unschedulable || !n.ready()) {
		p.blocker = n.Name
	}
	return next
}

// obstacle says why the node can't get the runtime now, if that is so.
func (p *planner) obstacle(n Node) (reason, message string) {
	if n.Current == "" {
		return "NotManaged", "the machine-config operator doesn't manage the node"
	}
	if p.onMaster() {
		return "", ""
	}
	for _, pool := range slices.Sorted(maps.Keys(p.rivals)) {
		if p.rivals[pool].Matches(labels.Set(n.Labels)) {
			return "OtherPool", "the node is in MachineConfigPool " + pool + ", and can be in only one"
		}
	}
	switch {
	case p.member(n):
		return "", ""
	case n.Leaving:
		return "Leaving", "the node is being removed from the cluster"
	case skipLabelled(n):
		return "SkipLabel", "the node has the label " + v1alpha1.SkipLabel
	case !n.ready():
		return "NodeNotReady", "the node is not Ready, and would hold up the pool"
	}
	return "", ""
}

func skipLabelled(n Node) bool { return strings.EqualFold(n.Labels[v1alpha1.SkipLabel], "true") }

func (p *planner) uninstall(n Node, stored *v1alpha1.NodeRecord) standing {
	next := standing{record: v1alpha1.NodeRecord{Touched: p.Target}, member: p.member(n)}
	if stored != nil && stored.Revision != "" {
		next.record = v1alpha1.NodeRecord{Revision: stored.Revision, Handlers: stored.Handlers, VerifiedAt: stored.VerifiedAt}
	}
	handlers := slices.Concat(p.handlers, next.record.Handlers)
	var sandboxes []string
	for _, sandbox := range p.Sandboxes(n.Name) {
		if slices.Contains(handlers, sandbox.Handler) {
			sandboxes = append(sandboxes, sandbox.Name)
		}
	}

	switch {
	case len(sandboxes) > 0:
		p.inUse = true
		plan.Note(&p.Status.ActiveNodes, n.Name, reasonSandboxes, "waiting for "+kit.Enumerate(sandboxes))
	case slices.ContainsFunc(handlers, func(handler string) bool { return n.hasLabel(v1alpha1.HandlerLabel(handler)) }):
		// The label goes first. Only in a later plan does an empty node stay empty.
		p.inUse = true
	case next.member && !p.onMaster():
		next.member = p.frozen() || skipLabelled(n) && !p.deleting
	case !p.stillHas(n) || p.deleting && skipLabelled(n):
		return standing{member: next.member}
	case n.degraded():
		p.fail(n, &next, "", n.State, cmp.Or(n.Reason, "the machine-config operator gives no reason"))
		return next
	case n.moving():
		p.work(n, &next, v1alpha1.TaskUninstall, "Uninstalling")
	}
	p.Status.Nodes.Removing++
	return next
}

func (p *planner) work(n Node, next *standing, task v1alpha1.NodeTask, activity string) {
	work := &v1alpha1.NodeWork{Task: task, Revision: p.Target, Steps: []v1alpha1.NodeStep{{Kind: v1alpha1.StepApply}}, Since: p.Now.UTC()}
	if stored := n.Record(p.Rollout.Name); stored != nil && stored.Work != nil && stored.Work.Task == task {
		work.Since = stored.Work.Since
	}
	next.record.Work = work
	plan.Note(&p.Status.ActiveNodes, n.Name, activity, "the machine-config operator is moving it to "+n.Desired)
}

// fail lasts only as long as its cause, since the MCO retries by itself.
func (p *planner) fail(n Node, next *standing, goal, reason, message string) {
	message = kit.Truncate(message, maxCauseBytes)
	next.record.Failure = &v1alpha1.NodeFailure{Attempt: p.Attempt, Goals: []string{goal}, Reason: reason, Message: message}
	p.Status.Nodes.Failed++
	plan.Note(&p.Status.FailedNodes, n.Name, reason, message)
}

// change adds what the Node lacks of its standing.
func (p *planner) change(n Node, stored *v1alpha1.NodeRecord, next standing) {
	patch := plan.NodePatch{Record: plan.Stored(&next.record), Labels: p.relabel(n, stored, next)}
	if next.open {
		patch.Taints = p.TaintsOnceVerified(n.Node)
	}
	if patch.Labels == nil && patch.Taints == nil && reflect.DeepEqual(patch.Record, stored) {
		return
	}
	change := plan.Change{Node: n.Node, Patch: &patch}
	if stored == nil || stored.Failure == nil {
		change.Failure = next.record.Failure
	}
	p.Changes = append(p.Changes, change)
}

func (p *planner) relabel(n Node, stored *v1alpha1.NodeRecord, next standing) (changes map[string]*string) {
	set := func(key, value string, wanted bool) {
		if current, present := n.Labels[key]; present == wanted && (!wanted || current == value) {
			return
		}
		if changes == nil {
			changes = map[string]*string{}
		}
		if changes[key] = nil; wanted {
			changes[key] = &value
		}
	}
	if next.member != p.member(n) {
		set(v1alpha1.RoleLabel(p.spec.Pool), "", next.member)
	}
	set(v1alpha1.RevisionLabelPrefix+p.Rollout.Name, next.record.Revision, next.record.Revision != "")

	// A node pool sets the label in advance, for an autoscaler to see. The start-up taint keeps pods off meanwhile.
	if preset := !next.open && !p.deleting && slices.ContainsFunc(n.Taints, p.isStartupTaint) && plan.Selects(p.Selector, n.Node); preset {
		return changes
	}
	for _, handler := range p.handlers {
		set(v1alpha1.HandlerLabel(handler), "true", next.open && slices.Contains(next.record.Handlers, handler))
	}
	if stored != nil {
		for _, handler := range stored.Handlers {
			if !slices.Contains(p.handlers, handler) {
				set(v1alpha1.HandlerLabel(handler), "", false)
			}
		}
	}
	return changes
}

func (p *planner) isStartupTaint(taint corev1.Taint) bool {
	return slices.Contains(p.Rollout.Spec.StartupTaints, taint.Key)
}
