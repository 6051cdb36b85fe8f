// Package kataconfig holds the sandboxed-containers operator's KataConfig. Shoal only adds to it.
//
// +kubebuilder:object:generate=true
// +groupName=kataconfiguration.openshift.io
// +versionName=v1
package kataconfig

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/shared/api/v1alpha1"
)

// GroupVersion is the API group of KataConfig.
var GroupVersion = schema.GroupVersion{Group: "kataconfiguration.openshift.io", Version: "v1"}

// AddToScheme registers KataConfig.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &KataConfig{}, &KataConfigList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

const (
	// Finalizer holds a KataConfig until Kata is off every node.
	Finalizer = "kataconfiguration.openshift.io/finalizer"
	// EligibleLabel is "true" on the nodes that node-feature-discovery has found able to run Kata.
	EligibleLabel = "feature.node.kubernetes.io/runtime.kata"

	// PayloadImageAnnotation moves a KataConfig that is installed by node pods to another payload.
	PayloadImageAnnotation = "shoal.dev/payload-image"
)

// KataConfig puts Kata Containers on a cluster's workers. A cluster follows one KataConfig, and refuses others.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,path=kataconfigs,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InProgress",type=string,JSONPath=`.status.conditions[?(@.type=="InProgress")].status`
// +kubebuilder:printcolumn:name="Completed",type=integer,JSONPath=`.status.kataNodes.readyNodeCount`
// +kubebuilder:printcolumn:name="Total",type=integer,JSONPath=`.status.kataNodes.nodeCount`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type KataConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +nullable
	// +optional
	Spec Spec `json:"spec,omitzero"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status Status `json:"status,omitzero"`
}

// KataConfigList is a list of KataConfigs.
//
// +kubebuilder:object:root=true
type KataConfigList struct { //nolint:revive // The kind's name.
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KataConfig `json:"items"`
}

// Spec says which nodes get Kata, and how fast. It may be absent, so every zero value is a default.
type Spec struct {
	// Narrows the workers. Absent: all of them. It has no effect on a converged cluster.
	// +nullable
	// +optional
	KataConfigPoolSelector *metav1.LabelSelector `json:"kataConfigPoolSelector,omitempty"`

	// Selects only nodes with the label feature.node.kubernetes.io/runtime.kata=true.
	// +kubebuilder:default=false
	// +optional
	CheckNodeEligibility bool `json:"checkNodeEligibility"`

	// The container runtime's log level on the selected nodes.
	// +kubebuilder:default=info
	// +optional
	LogLevel string `json:"logLevel,omitempty"`

	// Also runs pods in cloud VMs, under the class kata-remote.
	// +kubebuilder:default=false
	// +optional
	EnablePeerPods bool `json:"enablePeerPods"`

	// How fast the rollout moves. With the machine-config operator, only paused and maxUnavailable apply.
	// +optional
	Strategy v1alpha1.Strategy `json:"strategy,omitzero"`

	// Keys of the taints that new nodes start with. Shoal removes them once the node has Kata.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=317
	// +listType=set
	// +optional
	StartupTaints []string `json:"startupTaints,omitempty"`

	// The taints that don't keep Shoal's node pods off a node. No taint keeps the machine-config operator off one.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}
