package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const (
	// notReadyGrace outlasts the NotReady that a kubelet reports when it or its runtime restarts.
	notReadyGrace = 30 * time.Second
	// listingGrace outlasts the kubelet's delay in listing a new handler, which is up to 15 seconds.
	listingGrace = 30 * time.Second

	reasonNotReady = "NodeNotReady"
)

// observe brings the node's record up to date with what has happened since it was written.
func (p *planner) observe(n *node) {
	if failure := n.record.Failure; failure != nil && !p.keepsAttempt() {
		if failure.Attempt != p.Attempt || !failure.Halts && failure.Boot != n.Boot {
			n.edit().Failure = nil
		} else if failure.Reason == reasonNotReady {
			p.explain(n)
		}
	}
	if n.record.Work != nil {
		p.advance(n)
	} else if n.serves() {
		p.watchOver(n)
	}
}

// explain looks again at a node that failed by going NotReady, since its pod can report only once it is back.
func (p *planner) explain(n *node) {
	failure := *n.record.Failure
	switch pod := p.podNamed(n, failure.Pod); {
	case pod != nil && pod.State > PodDone && pod.Reason != reasonNotReady:
		failure.Reason, failure.Message = pod.Reason, kit.Truncate(pod.Message, maxCauseBytes)
		n.edit().Failure = &failure
	case !failure.Halts && n.ready() && (pod == nil || pod.State == PodDone):
		// The revision is proven, and the pod saw nothing wrong, so the trouble was the node's own.
		n.edit().Failure = nil
	}
}

// watchOver notices that a verified node has lost its runtime, or that the rollout has broken it.
func (p *planner) watchOver(n *node) {
	record := n.record
	switch {
	case record.Machine != n.Machine:
		n.edit().Lost = true
	case p.wentDownAfterUpdate(n):
		if p.staysDown(n) {
			n.edit().Lost = true
			p.fail(n, &v1alpha1.NodeWork{Task: v1alpha1.TaskInstall, Revision: record.Revision},
				reasonNotReady, "the node went NotReady after its runtime was changed")
		}
	case n.lists():
		if record.Unlisted {
			n.edit().Unlisted = false
		}
	case !record.Unlisted && p.due(record.VerifiedAt.Add(listingGrace)):
		n.edit().Lost = true
	}
}

// wentDownAfterUpdate blames the rollout only while it is under way, and only for nodes that it has just changed.
func (p *planner) wentDownAfterUpdate(n *node) bool {
	return n.wanted && !n.ready() && !n.Leaving && n.record.Revision == p.Target && p.Rollout.Status.LastGoodRevision != p.Target &&
		n.ReadySince.Sub(n.record.VerifiedAt) < p.spec.Strategy.NodeTimeout.Duration
}

// staysDown says that a node has been NotReady for too long to be a mere restart.
func (p *planner) staysDown(n *node) bool {
	if n.Ready == corev1.ConditionUnknown {
		// The node has already been silent for longer than the grace.
		return p.overdue(n.ReadySince.Add(-notReadyGrace), notReadyGrace)
	}
	return !n.ready() && p.overdue(n.ReadySince, notReadyGrace)
}
