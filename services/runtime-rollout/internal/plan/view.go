package plan

import (
	"encoding/json"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// The taints with which the Cluster Autoscaler and Karpenter announce a scale-down.
var leavingTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}

// NodeOf reduces a Node to what the planner needs. A heartbeat leaves the result equal.
func NodeOf(node *corev1.Node) *Node {
	info := &node.Status.NodeInfo
	runtime, version, _ := strings.Cut(info.ContainerRuntimeVersion, "://")
	major, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	n := &Node{
		Name: node.Name, UID: node.UID, Created: node.CreationTimestamp.Time,
		Labels: make(map[string]string, len(node.Labels)), Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable,
		Leaving: node.DeletionTimestamp != nil ||
			slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(leavingTaints, taint.Key) }),
		Ready: corev1.ConditionUnknown, ReadySince: node.CreationTimestamp.Time,
		Runtime: shared(info.ContainerRuntimeVersion), Group: shared(info.Architecture + " " + runtime + " " + major),
		Machine: kit.Hash(info.MachineID), Boot: kit.Hash([]string{info.BootID, info.ContainerRuntimeVersion}),
		Records: recordsOf(node),
	}
	for key, value := range node.Labels {
		n.Labels[shared(key)] = shared(value)
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready, n.ReadySince = shared(condition.Status), condition.LastTransitionTime.Time
		}
	}
	for _, handler := range node.Status.RuntimeHandlers {
		n.Handlers = append(n.Handlers, shared(handler.Name))
	}
	slices.Sort(n.Handlers)
	return n
}

// RuntimeIsDown says whether this is the version that a kubelet reports while it can't reach its runtime.
func RuntimeIsDown(version string) bool { return strings.HasSuffix(version, "://Unknown") }

func recordsOf(node *corev1.Node) []Record {
	var records []Record
	for key, text := range node.Annotations {
		rollout, isRecord := strings.CutPrefix(key, v1alpha1.RecordAnnotationPrefix)
		if !isRecord {
			continue
		}
		record := Record{Rollout: shared(rollout)}
		if err := json.Unmarshal([]byte(text), &record.NodeRecord); err != nil || record.Work != nil && len(record.Work.Steps) == 0 {
			// Nothing is known of such a node, except that it may have files.
			record.NodeRecord = v1alpha1.NodeRecord{Touched: "unknown"}
		}
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.Rollout, b.Rollout) })
	return records
}

// shared keeps one copy of a text that many nodes have.
func shared[S ~string](text S) S { return unique.Make(text).Value() }
