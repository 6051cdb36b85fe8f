package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RuntimeRollout puts a container runtime on a set of nodes, a few at a time, and keeps it there.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=rr,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes.selected`
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=`.status.nodes.updated`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.nodes.failed`
// +kubebuilder:printcolumn:name="Skipped",type=integer,JSONPath=`.status.nodes.skipped`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Image",type=string,priority=1,JSONPath=`.spec.payload.image`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name goes into node labels, so it must be at most 63 characters"
type RuntimeRollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RuntimeRolloutSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RuntimeRolloutStatus `json:"status,omitzero"`
}

// Health returns the status fields that all kinds share.
func (r *RuntimeRollout) Health() *Health { return &r.Status.Health }

// RuntimeRolloutList is a list of RuntimeRollouts.
//
// +kubebuilder:object:root=true
type RuntimeRolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RuntimeRollout `json:"items"`
}

// RuntimeRolloutSpec says what to install, where, and how fast.
//
// +kubebuilder:validation:XValidation:rule="has(self.payload) != has(self.machineConfig)",message="set exactly one of payload and machineConfig"
// +kubebuilder:validation:XValidation:rule="has(self.payload) || !has(self.commands)",message="commands need a payload"
// +kubebuilder:validation:XValidation:rule="has(self.commands) == has(oldSelf.commands) && has(self.machineConfig) == has(oldSelf.machineConfig)",message="the installer can't change: delete this rollout and create another"
// +kubebuilder:validation:XValidation:rule="self.runtimeClasses.all(c, self.handlers.exists(h, h.name == c.handler))",message="each runtimeClasses[].handler must be the name of one of handlers"
// +kubebuilder:validation:XValidation:rule="has(self.commands) || has(self.machineConfig) || self.handlers.all(h, has(h.shim) || has(h.binary))",message="each handler of a bundle needs a shim or a binary"
// +kubebuilder:validation:XValidation:rule="!(has(self.commands) || has(self.machineConfig)) || self.handlers.all(h, !(has(h.shim) || has(h.binary) || has(h.runtimeType) || has(h.snapshotter) || has(h.options) || has(h.config) || has(h.podAnnotations) || has(h.privilegedWithoutHostDevices)))",message="with commands or machineConfig the payload configures its handlers, so a handler takes only a name"
type RuntimeRolloutSpec struct {
	// The nodes that get the runtime. Absent: every Linux node whose taints are tolerated.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// The taints that don't keep Shoal off a node.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Keys of the taints that new nodes start with. Shoal tolerates them, and removes them once the node is verified.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=317
	// +kubebuilder:validation:items:XValidation:rule="!self.startsWith('node.kubernetes.io/')",message="taints under node.kubernetes.io/ belong to Kubernetes"
	// +listType=set
	// +optional
	StartupTaints []string `json:"startupTaints,omitempty"`

	Runtime `json:",inline"`

	// The RuntimeClasses that Shoal creates. They schedule pods to verified nodes only.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	RuntimeClasses []RuntimeClass `json:"runtimeClasses"`

	// How fast the rollout moves, and when it stops.
	// +kubebuilder:default={}
	// +optional
	Strategy Strategy `json:"strategy,omitzero"`

	// Takes over a runtime that something else installed.
	// +optional
	Adopt *Adoption `json:"adopt,omitempty"`

	// What deleting the rollout does. Uninstall removes the runtime; Orphan leaves nodes and classes as they are.
	// +kubebuilder:default=Uninstall
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// DeletionPolicy is what deleting a rollout does.
//
// +kubebuilder:validation:Enum=Uninstall;Orphan
type DeletionPolicy string

// The deletion policies.
const (
	DeletionUninstall DeletionPolicy = "Uninstall"
	DeletionOrphan    DeletionPolicy = "Orphan"
)

// RuntimeClass describes one RuntimeClass object.
type RuntimeClass struct {
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`

	// The name of one of spec.handlers.
	// +kubebuilder:validation:MaxLength=63
	Handler string `json:"handler"`

	// What a sandbox costs on top of its containers.
	// +optional
	Overhead corev1.ResourceList `json:"overhead,omitempty"`

	// Added to the pods of this class.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Further labels that a node needs to run this class, such as a CPU feature.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

// Strategy paces a rollout.
type Strategy struct {
	// The most nodes that are worked on at once: a number, or a percentage of the selected nodes.
	// Absent: 25%, and at most 50.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 10000 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a number from 1 to 10000, or a percentage from 1% to 100%"
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// The rollout halts once this many nodes have failed: a number up to 50, or a percentage, which is held to 50 nodes.
	// Absent: 5%, from 1 to 5.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 50 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a number from 1 to 50, or a percentage from 1% to 100%"
	// +optional
	MaxFailed *intstr.IntOrString `json:"maxFailed,omitempty"`

	// How long one pod may take on a node, the image pull included.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h, such as 10m"
	// +optional
	NodeTimeout *metav1.Duration `json:"nodeTimeout,omitempty"`

	// Starts no further node. Nodes in progress finish, and nodes that join get the last good revision.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Cordons and drains each node before its runtime is changed.
	// +optional
	Drain *Drain `json:"drain,omitempty"`

	// A pod that must succeed under each handler before a node counts as verified.
	// +optional
	Verification *Verification `json:"verification,omitempty"`
}

// Drain evicts a node's pods through the eviction API, so disruption budgets hold.
type Drain struct {
	// All evicts every pod but those of DaemonSets and static pods. Sandboxed evicts only the pods under this rollout's handlers.
	// +kubebuilder:validation:Enum=All;Sandboxed
	// +kubebuilder:default=All
	// +optional
	Pods string `json:"pods,omitempty"`

	// Also evicts pods that no controller would replace.
	// +optional
	Force bool `json:"force,omitempty"`

	// Also evicts pods with emptyDir volumes, whose data is then lost.
	// +optional
	DeleteEmptyDirData bool `json:"deleteEmptyDirData,omitempty"`

	// A node that isn't empty after this long has failed, and is uncordoned unchanged.
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s') && duration(self) <= duration('168h')",message="must be a duration from 1s to 168h, such as 30m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// DrainSandboxed is the value of Drain.Pods that spares ordinary pods.
const DrainSandboxed = "Sandboxed"

// Verification is a pod that proves that a sandbox starts.
type Verification struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image"`

	// Must exit with 0. Absent: the image's own command.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Command []string `json:"command,omitempty"`
}

// Adoption names what an earlier installer left.
type Adoption struct {
	// A node with all of these labels is only verified. It is installed only if it doesn't serve every handler.
	// The labels are removed with the runtime.
	// +kubebuilder:validation:MaxProperties=8
	// +optional
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`

	// Takes over RuntimeClasses of the same names that belong to no other rollout.
	// +optional
	RuntimeClasses bool `json:"runtimeClasses,omitempty"`
}
