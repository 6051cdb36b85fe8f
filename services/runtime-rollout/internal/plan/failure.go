package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const (
	// busyDelay is the wait after the agent has met a sandbox. It doubles, since a sandbox may live for months.
	busyDelay     = 10 * time.Second
	maxBusyDelay  = 5 * time.Minute
	maxCauseBytes = 500
)

func (p *planner) stepFailed(n *node, pod *Pod) {
	work := n.record.Work
	probed := work.Steps[0].Kind == v1alpha1.StepProbe && pod.State == PodUnfit
	switch {
	case pod.State == PodBusy:
		p.enter(n, work.Steps, p.Now.Add(min(busyDelay<<min(work.Declines, 10), maxBusyDelay)))
		n.record.Work.Declines, n.record.Work.Declined = work.Declines+1, kit.Truncate(pod.Message, maxCauseBytes)
	case probed && work.Task == v1alpha1.TaskAdopt:
		n.edit().Work, n.edit().NotAdoptable = nil, true
	case probed:
		n.edit().Work, n.edit().Lost = nil, true
	default:
		untouched := n.record.Touched != work.Revision && (n.record.Failure == nil || n.record.Failure.Skipped)
		p.abort(n, pod, pod.Reason, pod.Message)
		if work.Task == v1alpha1.TaskRepair && (pod.State == PodUnfit || pod.State == PodUndone) {
			n.edit().Lost = true
		}
		if untouched && work.Task != v1alpha1.TaskUninstall && (pod.State == PodUnfit || pod.State == PodRejected) {
			n.record.Failure.Skipped, n.record.Failure.Halts = true, false
		}
	}
}

func (p *planner) timedOut(n *node, pod *Pod) {
	reason, message := "TimedOut", fmt.Sprintf("%s didn't end within strategy.nodeTimeout (%s)", describe(n.record.Work), p.spec.Strategy.NodeTimeout.Duration)
	switch {
	case pod == nil:
		message += ": its pod could not be created; the rollout's Events say why"
	case pod.State == PodStuck:
		reason, message = pod.Reason, message+": "+pod.Message
	case pod.State == PodPending:
		// A slow pull, or a sandbox that can't be created, leaves no trace in a pod's status.
		message += ": its pod never started; the Events of pod " + pod.Name + " say why"
	}
	p.abort(n, pod, reason, message)
}

// abort ends the task as a failure, and keeps its pod for the logs.
func (p *planner) abort(n *node, pod *Pod, reason, message string) {
	work := n.record.Work
	p.withdraw(n)
	p.fail(n, work, reason, message)
	// A pod that has not started has no logs, and must not start later, outside the window.
	// But a kubelet whose runtime is down can't tell that the pod which stopped it is running.
	if pod != nil && (pod.State >= PodRunning && pod.State != PodInvalid || pod.State == PodPending && n.Ready == corev1.ConditionFalse) {
		n.record.Failure.Pod, n.recalled = pod.Name, nil
	}
}

// withdraw ends the task where it stands.
func (p *planner) withdraw(n *node) {
	work, pod := n.record.Work, p.currentPod(n)
	started := pod == nil && !work.Since.After(p.Now) && !n.stepped || pod != nil && pod.mayHaveActed()
	if started && p.noteTouch(n) {
		// Only a bundle that was put back is known to work as before.
		undone := pod != nil && pod.State == PodUndone && !p.inPlace()
		n.edit().Lost = n.record.Lost || !undone && n.record.Revision != ""
	}
	if pod != nil && pod.State < PodRunning {
		n.recalled = pod
	}
	n.edit().Work = nil
}

// noteTouch records that the current step may have changed the node, if it is one that can.
func (p *planner) noteTouch(n *node) bool {
	work := n.record.Work
	if work.Steps[0].Kind != v1alpha1.StepApply {
		return false
	}
	n.edit().Touched = work.Revision
	return true
}

func (p *planner) fail(n *node, work *v1alpha1.NodeWork, reason, message string) {
	goal := work.Revision
	if work.Task == v1alpha1.TaskUninstall {
		goal = removal
	}
	failure := &v1alpha1.NodeFailure{
		Attempt: p.Attempt, Goals: []string{goal}, Halts: inWindow(work), Boot: n.Boot,
		Reason: cmp.Or(reason, "Failed"), Message: kit.Truncate(message, maxCauseBytes),
	}
	if earlier := n.record.Failure; earlier != nil {
		failure.Goals = slices.Concat(earlier.Goals, failure.Goals)
		if earlier.Halts && !failure.Halts {
			// The failure that halts the rollout stays the one that is shown.
			failure.Halts, failure.Reason = true, "RestoreFailed"
			failure.Message = kit.Truncate(earlier.Message+"; going back failed too: "+message, 2*maxCauseBytes)
		}
	}
	n.edit().Failure, n.failed = failure, true
}
