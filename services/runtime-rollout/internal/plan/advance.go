package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const maxPodNameStart = 200

// advance moves a task on by what its current step shows.
func (p *planner) advance(n *node) {
	work, pod := n.record.Work, p.currentPod(n)
	acting := pod != nil && (pod.State == PodRunning || pod.Terminating && pod.State != PodDone)
	succeeded := pod != nil && pod.State == PodDone
	switch {
	case n.Leaving && (!n.ready() || !acting && !succeeded), p.obsolete(n) && !acting && !succeeded,
		p.Revisions[work.Revision] == nil && !acting:
		p.withdraw(n)
	case p.staysDown(n):
		p.abort(n, pod, reasonNotReady, "the node went NotReady during the "+strings.ToLower(string(work.Task)))
	case work.Steps[0].Kind == v1alpha1.StepVacate:
		p.vacate(n)
	case succeeded || p.waived(work.Steps[0]) && p.Revisions[work.Revision] != nil:
		if n.ready() {
			p.nextStep(n)
		}
	case pod != nil && pod.ended() && !pod.Terminating:
		p.stepFailed(n, pod)
	case p.overdue(work.Since, p.spec.Strategy.NodeTimeout.Duration):
		p.timedOut(n, pod)
	case pod == nil && p.due(work.Since), pod != nil && pod.Terminating:
		// Someone deleted the pod. It is made again, and what it did is unknown.
		p.noteTouch(n)
	case pod != nil && pod.State == PodStuck && pod.Attempt != p.Attempt:
		// The new spec may bring the pull secret that it lacks.
		n.recalled = pod
		p.enter(n, work.Steps, p.Now)
	}
}

// obsolete says that the task no longer leads to what the spec asks for.
func (p *planner) obsolete(n *node) bool {
	work := n.record.Work
	switch {
	case p.Revisions[work.Revision] == nil || p.orphaning():
		return true
	case work.Task == v1alpha1.TaskUninstall:
		return n.wanted || p.deleting && n.skipLabelled()
	case work.Task == v1alpha1.TaskInstall:
		return !n.wanted || work.Revision != p.Target
	case work.Task == v1alpha1.TaskJoin:
		return !n.wanted || work.Revision != p.Target && !p.mayBeGood(work.Revision)
	default:
		return !n.wanted
	}
}

// mayBeGood is true also when the status, and with it the last good revision, has been lost.
func (p *planner) mayBeGood(revision string) bool {
	good := p.Rollout.Status.LastGoodRevision
	return good == revision || p.Revisions[good] == nil
}

func (p *planner) vacate(n *node) {
	remaining, known := p.remainingOn(n)
	drain := p.spec.Strategy.Drain
	// Only once nothing more can be scheduled does an empty node stay empty.
	closed := !n.labelledFor(p.handlersOn(n)) && (drain == nil || n.Unschedulable)
	switch {
	case closed && known && len(remaining) == 0:
		p.nextStep(n)
	case drain != nil && p.overdue(n.record.Work.Since, drain.Timeout.Duration):
		p.abort(n, nil, "DrainTimedOut", fmt.Sprintf("after strategy.drain.timeout (%s) these pods remain: %s", drain.Timeout.Duration, kit.Enumerate(remaining)))
	}
}

func (p *planner) nextStep(n *node) {
	work := n.record.Work
	if rest := slices.DeleteFunc(slices.Clone(work.Steps[1:]), p.waived); len(rest) > 0 {
		if p.noteTouch(n) {
			n.edit().Lost = true
		}
		p.enter(n, rest, p.Now)
		return
	}

	record := n.edit()
	if work.Task == v1alpha1.TaskUninstall {
		*record, n.removed = v1alpha1.NodeRecord{Cordoned: record.Cordoned}, true
		return
	}
	*record = v1alpha1.NodeRecord{
		Revision: work.Revision, Handlers: p.Revisions[work.Revision].HandlerNames(),
		VerifiedAt: p.Now.UTC().Truncate(time.Second), Machine: work.Machine, Boot: work.Boot, Lost: work.Machine != n.Machine,
		Cordoned: record.Cordoned, Failure: record.Failure,
	}
	// Otherwise a handler that the kubelet never lists would be repaired for ever.
	record.Unlisted = work.Task == v1alpha1.TaskRepair && !n.lists()
	if work.Revision == p.Target {
		record.Failure = nil
	}
}

// waived says that the spec has stopped asking for the step since the task began.
func (p *planner) waived(step v1alpha1.NodeStep) bool {
	return step.Kind == v1alpha1.StepVerify && p.spec.Strategy.Verification == nil
}

func (p *planner) enter(n *node, steps []v1alpha1.NodeStep, since time.Time) {
	work := *n.record.Work
	work.Steps, work.Since = steps, since.UTC()
	n.edit().Work, n.stepped = &work, true
}

// currentPod is the pod of the step in progress, if it exists.
func (p *planner) currentPod(n *node) *Pod { return p.podNamed(n, p.podName(n)) }

func (p *planner) podNamed(n *node, name string) *Pod {
	for _, pod := range p.Pods[n.Name] {
		if pod.Name == name {
			return pod
		}
	}
	return nil
}

// podName follows from the record, so a step gets one pod however often it is planned, and never meets an earlier one's result.
func (p *planner) podName(n *node) string {
	start := p.Rollout.Name + "-" + n.Name
	start = strings.TrimRight(start[:min(len(start), maxPodNameStart)], ".-")
	return start + "-" + kit.Hash([]any{p.Rollout.Name, n.UID, n.record.Work})
}

func inWindow(work *v1alpha1.NodeWork) bool {
	return work != nil && (work.Task == v1alpha1.TaskInstall || work.Task == v1alpha1.TaskUninstall)
}

func describe(work *v1alpha1.NodeWork) string {
	step := work.Steps[0]
	switch {
	case step.Kind == v1alpha1.StepCheck:
		return "the host check"
	case step.Kind == v1alpha1.StepProbe:
		return "the check of the handlers"
	case step.Kind == v1alpha1.StepVerify:
		return "the verification pod for " + step.Name
	case step.Name != "":
		return "stage " + step.Name
	case work.Task == v1alpha1.TaskUninstall:
		return "the removal"
	}
	return "the install of revision " + work.Revision
}
