package adapter

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// State is where a node stands in a rollout.
type State string

// The states. An install's states also cover an upgrade, which [Node.Upgrade] tells apart.
const (
	WaitingToInstall State = "WaitingToInstall"
	Installing       State = "Installing"
	Installed        State = "Installed"
	FailedToInstall  State = "FailedToInstall"
	// Skipped is a node that is unfit, and was left unchanged.
	Skipped State = "Skipped"

	WaitingToUninstall State = "WaitingToUninstall"
	Uninstalling       State = "Uninstalling"
	FailedToUninstall  State = "FailedToUninstall"
)

// Node is one node's part in a rollout.
type Node struct {
	Name  string
	State State
	// Revision is the one last verified on the node, if any.
	Revision string
	// Upgrade says that Revision is older than the rollout's.
	Upgrade bool
	// Error is the cause of a failure or a skip.
	Error string
}

type nodeView struct {
	name    string
	labels  labels.Set
	records map[string]v1alpha1.NodeRecord
}

func watchNodes(service *kit.Service, rolloutPrefix string) *kit.Cache[nodeView] {
	client := kit.NewClientFor[*metav1.PartialObjectMetadata](service.API, corev1.SchemeGroupVersion.WithKind("Node"), "nodes")
	return kit.WatchAs(service, client, kit.Filter{}, func(node *metav1.PartialObjectMetadata) (nodeView, bool) {
		view := nodeView{name: node.Name, labels: node.Labels, records: map[string]v1alpha1.NodeRecord{}}
		for key, value := range node.Annotations {
			var record v1alpha1.NodeRecord
			rollout, isRecord := strings.CutPrefix(key, v1alpha1.RecordAnnotationPrefix)
			if isRecord && strings.HasPrefix(rollout, rolloutPrefix) && json.Unmarshal([]byte(value), &record) == nil {
				view.records[rollout] = record
			}
		}
		return view, true
	})
}

// HasNode says whether the node exists.
func (r *Rollouts) HasNode(name string) bool {
	_, found := r.nodes.Get("", name)
	return found
}

// Nodes lists, by name, the live nodes that have or await the rollout's runtime. A nil rollout has none.
func (r *Rollouts) Nodes(rollout *v1alpha1.RuntimeRollout) []Node {
	if rollout == nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(rollout.Spec.NodeSelector)
	if rollout.Spec.NodeSelector == nil || err != nil {
		selector = labels.Everything()
	}
	var nodes []Node
	for _, view := range r.nodes.List() {
		record, recorded := view.records[rollout.Name]
		wanted := rollout.DeletionTimestamp == nil && selector.Matches(view.labels)
		node := describe(view.name, record, wanted, &rollout.Status)
		skipped := slices.IndexFunc(rollout.Status.SkippedNodes, func(note v1alpha1.NodeNote) bool { return note.Name == view.name })
		if skipped >= 0 && node.State == WaitingToInstall {
			note := rollout.Status.SkippedNodes[skipped]
			node.State, node.Error = Skipped, note.Reason+": "+note.Message
		}
		// Once the engine has nothing pending, a node that it has no word on is one that it leaves out, as for a taint.
		if recorded || node.State == Skipped || wanted && rollout.Status.Nodes.Pending > 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func describe(name string, record v1alpha1.NodeRecord, wanted bool, status *v1alpha1.RuntimeRolloutStatus) Node {
	node := Node{Name: name, Revision: record.Revision, Upgrade: record.Revision != "" && record.Revision != status.Revision}
	goal := status.Revision
	if !wanted {
		goal = ""
	}
	failure := record.Failure
	switch {
	case record.Work != nil && record.Work.Task == v1alpha1.TaskUninstall:
		node.State = Uninstalling
	case record.Work != nil:
		node.State = Installing
	case failure != nil && failure.Attempt == status.Attempt && slices.Contains(failure.Goals, goal):
		node.State, node.Error = FailedToInstall, failure.Reason+": "+failure.Message
		if !wanted {
			node.State = FailedToUninstall
		} else if failure.Skipped {
			node.State = Skipped
		}
	case !wanted:
		node.State = WaitingToUninstall
	case record.Revision == "" || node.Upgrade || record.Lost:
		node.State = WaitingToInstall
	default:
		node.State = Installed
	}
	return node
}

// gathered calls wake once for a burst of calls, so that a large rollout doesn't keep its owner's sync spinning.
func gathered(wake func()) func() {
	var due atomic.Bool
	return func() {
		if due.CompareAndSwap(false, true) {
			time.AfterFunc(100*time.Millisecond, func() {
				due.Store(false)
				wake()
			})
		}
	}
}
