package simnode

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	defaultRuntime = "containerd://2.1.4"
	// listedImages makes a Node about as large as a real one, which is what a controller's cache pays for.
	listedImages = 20
)

// register fills in what a kubelet reports when it starts, and keeps what the Node's author has set.
func register(node *corev1.Node, kubeletVersion string) {
	status, info := &node.Status, &node.Status.NodeInfo
	info.Architecture = cmp.Or(info.Architecture, node.Labels[corev1.LabelArchStable], "amd64")
	info.OperatingSystem = cmp.Or(info.OperatingSystem, node.Labels[corev1.LabelOSStable], "linux")
	info.ContainerRuntimeVersion = cmp.Or(info.ContainerRuntimeVersion, defaultRuntime)
	info.KubeletVersion = cmp.Or(info.KubeletVersion, kubeletVersion)
	info.KernelVersion = cmp.Or(info.KernelVersion, "6.8.0-51-generic")
	info.OSImage = cmp.Or(info.OSImage, "Simulated Linux")
	info.BootID = cmp.Or(info.BootID, newBootID())
	info.MachineID = cmp.Or(info.MachineID, newMachineID())
	info.SystemUUID = cmp.Or(info.SystemUUID, string(uuid.NewUUID()))
	node.Labels = labels.Merge(labels.Set{
		corev1.LabelArchStable: info.Architecture, corev1.LabelOSStable: info.OperatingSystem,
		corev1.LabelHostname: strings.TrimRight(fmt.Sprintf("%.63s", node.Name), ".-"),
	}, node.Labels)

	if status.Capacity == nil {
		status.Capacity = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
			corev1.ResourceEphemeralStorage: resource.MustParse("500Gi"), corev1.ResourcePods: resource.MustParse("250"),
		}
	}
	if status.Allocatable == nil {
		status.Allocatable = status.Capacity
	}
	if status.Addresses == nil {
		status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: node.Name}}
	}
	if status.Images == nil {
		for i := range listedImages {
			name := fmt.Sprintf("registry.example.com/platform/workload-%d", i)
			status.Images = append(status.Images, corev1.ContainerImage{
				Names:     []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.2.3"},
				SizeBytes: int64(listedImages-i) * 20_000_000,
			})
		}
	}
	for _, condition := range []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory", Message: "kubelet has sufficient memory available"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "kubelet has no disk pressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "kubelet has sufficient PID available"},
		readyCondition(corev1.ConditionTrue),
	} {
		if conditionIndex(node, condition.Type) < 0 {
			setCondition(node, condition)
		}
	}
}

func newBootID() string    { return string(uuid.NewUUID()) }
func newMachineID() string { return strings.ReplaceAll(newBootID(), "-", "") }

func readyCondition(status corev1.ConditionStatus) corev1.NodeCondition {
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: status}
	switch status {
	case corev1.ConditionTrue:
		condition.Reason, condition.Message = "KubeletReady", "kubelet is posting ready status"
	case corev1.ConditionFalse:
		condition.Reason, condition.Message = "KubeletNotReady", "container runtime is down"
	default:
		condition.Reason, condition.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
	}
	return condition
}

func conditionIndex(node *corev1.Node, kind corev1.NodeConditionType) int {
	return slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
}

func setCondition(node *corev1.Node, condition corev1.NodeCondition) {
	condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.Now(), metav1.Now()
	if i := conditionIndex(node, condition.Type); i < 0 {
		node.Status.Conditions = append(node.Status.Conditions, condition)
	} else if node.Status.Conditions[i].Status != condition.Status {
		node.Status.Conditions[i] = condition
	}
}

func readiness(node *corev1.Node) corev1.ConditionStatus {
	if i := conditionIndex(node, corev1.NodeReady); i >= 0 {
		return node.Status.Conditions[i].Status
	}
	return corev1.ConditionUnknown
}

// setHandlers lists the runtime's handlers as the kubelet does, with "" for the default. containerd 1.x reports none.
func setHandlers(node *corev1.Node, handlers []string) {
	node.Status.RuntimeHandlers = nil
	if strings.HasPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "containerd://1.") {
		return
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append([]string{""}, handlers...)))) {
		node.Status.RuntimeHandlers = append(node.Status.RuntimeHandlers, corev1.NodeRuntimeHandler{Name: name})
	}
}
