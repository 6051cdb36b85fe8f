package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/shared/api/v1alpha1"
)

// Input is all that the planner knows. It changes none of it.
type Input struct {
	Rollout  *v1alpha1.RuntimeRollout
	Selector labels.Selector
	// Attempt changes with the spec and with each retry.
	Attempt string
	// Target is the revision to reach, and First the rollout's first, which an adopted node is taken to have.
	Target, First string
	Revisions     map[string]*v1alpha1.Runtime
	// Others are the other rollouts of the cluster.
	Others []Peer

	// Nodes are sorted by name.
	Nodes []*Node
	// Pods are the node pods of all rollouts, by node.
	Pods map[string][]*Pod
	// Sandboxes returns a node's live pods under any RuntimeClass.
	Sandboxes func(node string) []Sandbox
	// Occupants returns the pods that a drain must move off a node, once they are known.
	Occupants func(node string) (occupants []Occupant, known bool)

	// Removed counts the nodes that were uninstalled, as they leave no record to widen the window.
	Removed int
	// MaxStarts bounds the tasks that begin in this plan, for when the API server turns pods away.
	MaxStarts int
	// Refused says that the spec can't be followed. It then acts as a pause, and deselects no node.
	Refused    bool
	Now        time.Time
	LastOutage time.Time
}

// Peer is another rollout.
type Peer struct {
	Name          string
	Selector      labels.Selector
	StartupTaints []string
}

// Node is what matters of a Node.
type Node struct {
	Name          string
	UID           types.UID
	Created       time.Time
	Labels        map[string]string
	Taints        []corev1.Taint
	Unschedulable bool
	// Leaving says that the node is being deleted or scaled down.
	Leaving    bool
	Ready      corev1.ConditionStatus
	ReadySince time.Time

	// Runtime is the container runtime's version, and Group the architecture and the kind of runtime.
	Runtime, Group string
	// Machine and Boot are as in NodeRecord.
	Machine, Boot string
	// Handlers are those that the kubelet lists. None means that it doesn't tell.
	Handlers []string
	Records  []Record
}

// Record is a rollout's record on a node.
type Record struct {
	Rollout string
	v1alpha1.NodeRecord
}

// PodState is how far a node pod has come.
type PodState int

// The states of a node pod.
const (
	// PodPending is about to start.
	PodPending PodState = iota
	// PodStuck can't start for now, as when its image can't be pulled.
	PodStuck
	PodRunning
	// PodDone and the states after it are final.
	PodDone
	// PodBusy met a live sandbox, and changed nothing.
	PodBusy
	// PodUnfit found that the node can't have the runtime, and changed nothing.
	PodUnfit
	// PodRejected was turned away by the kubelet.
	PodRejected
	// PodInvalid can never start.
	PodInvalid
	// PodUndone failed, and put the runtime's config back.
	PodUndone
	// PodBroken failed, and left the node in an unknown state.
	PodBroken
)

// Pod is a node pod.
type Pod struct {
	Name            string
	Node            string
	Rollout         string
	Attempt         string
	State           PodState
	Reason, Message string
	Terminating     bool
	// Limited says that the pod has a deadline.
	Limited bool
}

// Sandbox is a live pod under a RuntimeClass.
type Sandbox struct {
	// Name is the namespace and the name.
	Name    string
	Handler string
}

// Occupant is a pod that must leave a node for it to be drained.
type Occupant struct {
	Namespace, Name string
	UID             types.UID
	Terminating     bool
	// Unmanaged says that no controller would replace the pod.
	Unmanaged   bool
	HasEmptyDir bool
	// Refusal is why its last eviction was refused.
	Refusal string
}

// Record returns a rollout's record on the node, or nil.
func (n *Node) Record(rollout string) *v1alpha1.NodeRecord {
	for i := range n.Records {
		if n.Records[i].Rollout == rollout {
			return &n.Records[i].NodeRecord
		}
	}
	return nil
}

func (p *Pod) ended() bool { return p.State >= PodDone }

// mayHaveActed is false only where it is certain that the pod changed nothing.
func (p *Pod) mayHaveActed() bool {
	switch p.State {
	case PodStuck, PodBusy, PodUnfit, PodRejected, PodInvalid:
		return false
	default:
		return true
	}
}
