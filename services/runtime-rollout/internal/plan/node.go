package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/v1alpha1"
)

const (
	// joinPeriod is how long a new node counts as joining when it has no start-up taint.
	joinPeriod = 15 * time.Minute
	// removal is the goal of an uninstall, in the place of a revision.
	removal = ""
)

var noRecord = &v1alpha1.NodeRecord{}

// node is a Node while it is planned.
type node struct {
	*Node
	// record is shared with the cache until edit copies it.
	record *v1alpha1.NodeRecord
	edited bool
	wanted bool

	// What happened in this plan.
	began, stepped, failed, removed bool
	recalled                        *Pod
}

func (p *planner) nodeOf(observed *Node) node {
	n := node{Node: observed, record: observed.Record(p.Rollout.Name)}
	if n.record == nil {
		n.record = noRecord
	}
	begun := n.hasFiles() || n.record.Work != nil
	// Without a selector, a tainted node such as the control plane's was never asked for, and is not reported.
	selected := Selects(p.Selector, observed) && (begun || p.spec.NodeSelector != nil || p.untolerated(&n) == nil) || begun && p.Refused
	n.wanted = selected && (!p.deleting || p.orphaning())
	return n
}

// Selects says whether a rollout's selector asks for the runtime on the node.
func Selects(selector labels.Selector, n *Node) bool {
	os, told := n.Labels[corev1.LabelOSStable]
	return (!told || os == "linux") && selector.Matches(labels.Set(n.Labels))
}

// edit returns the record for changing. Its slices and pointers are replaced, never changed.
func (n *node) edit() *v1alpha1.NodeRecord {
	if !n.edited {
		own := *n.record
		n.record, n.edited = &own, true
	}
	return n.record
}

// hasFiles says that something of the rollout may be on the node.
func (n *node) hasFiles() bool { return n.record.Revision != "" || n.record.Touched != "" }

// serves says that the node's revision is verified, and not known to be lost.
func (n *node) serves() bool { return n.record.Revision != "" && !n.record.Lost }

func (n *node) has(revision string) bool {
	return n.serves() && n.record.Revision == revision && n.record.Touched == ""
}

// restarted says that the node or its runtime is not the one that was verified.
func (n *node) restarted() bool { return n.record.Revision != "" && n.record.Boot != n.Boot }

func (n *node) gaveUpOn(goal string) bool {
	return n.record.Failure != nil && slices.Contains(n.record.Failure.Goals, goal)
}

func (n *node) ready() bool { return n.Ready == corev1.ConditionTrue }

func (n *node) skipLabelled() bool { return strings.EqualFold(n.Labels[v1alpha1.SkipLabel], "true") }

func (n *node) controlPlane() bool {
	_, current := n.Labels["node-role.kubernetes.io/control-plane"]
	_, older := n.Labels["node-role.kubernetes.io/master"]
	_, etcd := n.Labels["node-role.kubernetes.io/etcd"]
	return current || older || etcd
}

// lists says whether the kubelet lists all of the node's handlers, or doesn't tell.
func (n *node) lists() bool {
	return len(n.Handlers) == 0 || !slices.ContainsFunc(n.record.Handlers, func(h string) bool { return !slices.Contains(n.Handlers, h) })
}

func (n *node) labelledFor(handlers []string) bool {
	return slices.ContainsFunc(handlers, func(handler string) bool {
		_, labelled := n.Labels[v1alpha1.HandlerLabel(handler)]
		return labelled
	})
}

func (p *planner) startupTainted(n *node) bool {
	return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return slices.Contains(p.spec.StartupTaints, taint.Key) })
}

// joining says that the node is new, and so has no workload that a restart could disturb.
func (p *planner) joining(n *node) bool {
	return n.record.Revision == "" && n.Created.After(p.Rollout.CreationTimestamp.Time) &&
		(p.Now.Sub(n.Created) < joinPeriod || p.startupTainted(n))
}

// obstacle says why no task may start on the node, if that is so.
func (p *planner) obstacle(n *node) (reason, message string) {
	switch {
	case n.Leaving:
		return "Leaving", "the node is being removed from the cluster"
	case n.skipLabelled():
		return "SkipLabel", "the node has the label " + v1alpha1.SkipLabel
	case !n.ready() || RuntimeIsDown(n.Runtime):
		return reasonNotReady, "the node is not Ready"
	case !n.wanted:
		return "", ""
	}
	if taint := p.untolerated(n); taint != nil {
		return "UntoleratedTaint", "spec.tolerations doesn't tolerate the taint " + taint.ToString()
	}
	return "", ""
}

func (p *planner) untolerated(n *node) *corev1.Taint {
	for i := range n.Taints {
		if !p.tolerates(&n.Taints[i]) {
			return &n.Taints[i]
		}
	}
	return nil
}

// tolerates works as for a DaemonSet, which Kubernetes' own taints don't keep off a node.
func (p *planner) tolerates(taint *corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
		strings.HasPrefix(taint.Key, "node.kubernetes.io/") ||
		slices.Contains(p.spec.StartupTaints, taint.Key) ||
		slices.ContainsFunc(p.Others, func(other Peer) bool { return slices.Contains(other.StartupTaints, taint.Key) }) ||
		slices.ContainsFunc(p.spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), taint, false) })
}

// occupied says that some rollout works on the node, or that a pod of one may still be acting there.
func (p *planner) occupied(n *node) bool {
	if n.record.Work != nil {
		return true
	}
	for _, other := range p.Others {
		if record := n.Record(other.Name); record != nil && record.Work != nil {
			return true
		}
	}
	return slices.ContainsFunc(p.Pods[n.Name], func(pod *Pod) bool { return !pod.ended() })
}

// sandboxesOn names the node's live pods under any of the handlers.
func (p *planner) sandboxesOn(n *node, handlers []string) []string {
	var names []string
	for _, sandbox := range p.Sandboxes(n.Name) {
		if slices.Contains(handlers, sandbox.Handler) {
			names = append(names, sandbox.Name)
		}
	}
	return names
}

// handlersOn are all that the node may serve for this rollout.
func (p *planner) handlersOn(n *node) []string {
	if slices.Equal(n.record.Handlers, p.handlers) {
		return p.handlers
	}
	return slices.Concat(n.record.Handlers, p.handlers)
}

// dropped are the node's handlers that the next task would remove.
func (p *planner) dropped(n *node) []string {
	if !n.wanted {
		return p.handlersOn(n)
	}
	return slices.DeleteFunc(slices.Clone(n.record.Handlers), func(h string) bool { return slices.Contains(p.handlers, h) })
}
