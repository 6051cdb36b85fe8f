// Package ccruntime holds the Confidential Containers operator's kind. Shoal only adds to it.
//
// +kubebuilder:object:generate=true
// +groupName=confidentialcontainers.org
// +versionName=v1beta1
package ccruntime

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/shared/api/v1alpha1"
)

// Finalizer holds a CcRuntime until its runtime is off every node. It is the original's too.
const Finalizer = "runtimeconfig.confidentialcontainers.org/finalizer"

// GroupVersion is the API group of CcRuntime.
var GroupVersion = schema.GroupVersion{Group: "confidentialcontainers.org", Version: "v1beta1"}

// AddToScheme registers CcRuntime.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &CcRuntime{}, &CcRuntimeList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// CcRuntime puts a Confidential Containers payload on a set of nodes.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=ccruntimes,scope=Cluster,shortName=ccr,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.totalNodesCount`
// +kubebuilder:printcolumn:name="Completed",type=integer,JSONPath=`.status.installationStatus.completed.completedNodesCount`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Image",type=string,priority=1,JSONPath=`.spec.config.payloadImage`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type CcRuntime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Spec `json:"spec,omitzero"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status Status `json:"status,omitzero"`
}

// Health returns the status fields that all kinds share.
func (c *CcRuntime) Health() *v1alpha1.Health { return &c.Status.Health }

// CcRuntimeList is a list of CcRuntimes.
//
// +kubebuilder:object:root=true
type CcRuntimeList struct { //nolint:revive // The scheme finds a list by its kind's name.
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CcRuntime `json:"items"`
}

// RuntimeName is the family of a payload.
//
// +kubebuilder:validation:Enum=kata;enclave-cc
type RuntimeName string

// The families.
const (
	Kata      RuntimeName = "kata"
	EnclaveCC RuntimeName = "enclave-cc"
)

// Spec says what to install, where, and how fast.
type Spec struct {
	RuntimeName RuntimeName `json:"runtimeName"`

	// The nodes that get the runtime. Absent: those labelled node.kubernetes.io/worker="".
	// +nullable
	// +optional
	NodeSelector *metav1.LabelSelector `json:"ccNodeSelector,omitempty"`

	// The taints that don't keep the runtime off a node.
	// +optional
	Tolerations []corev1.Toleration `json:"ccTolerations,omitempty"`

	Config Config `json:"config"`

	// How fast the rollout moves, and when it stops.
	// +optional
	Strategy v1alpha1.Strategy `json:"strategy,omitzero"`

	// Keys of the taints that new nodes start with. Shoal tolerates them, and removes them once the node is verified.
	// +kubebuilder:validation:MaxItems=16
	// +listType=set
	// +optional
	StartupTaints []string `json:"startupTaints,omitempty"`

	// Skips nodes that have no /dev/kvm. Absent: true for a kata-deploy release, unless kata-remote is among the classes.
	// +optional
	RequireKVM *bool `json:"requireKVM,omitempty"`
}

// Config describes the payload and its hooks.
type Config struct {
	// Only bundle can be installed.
	// +kubebuilder:validation:Enum=bundle;osnative
	InstallType string `json:"installType"`

	// The image that installs the runtime. Changing it upgrades every node.
	PayloadImage string `json:"payloadImage"`

	// A Secret in the original operator's namespace, or in that of the node pods.
	// +optional
	ImagePullSecret *corev1.LocalObjectReference `json:"imagePullSecret,omitempty"`

	// For the payload and the hooks. Absent: Always.
	// +optional
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// Refused: no payload installs from a package repository.
	// +optional
	OSNativeRepo string `json:"osNativeRepo,omitempty"`

	// Refused: the runtime comes from payloadImage.
	// +optional
	RuntimeImage string `json:"runtimeImage,omitempty"`

	// Refused: the guest's kernel comes from payloadImage.
	// +optional
	GuestKernelImage string `json:"guestKernelImage,omitempty"`

	// Refused: the guest's initrd comes from payloadImage.
	// +optional
	GuestInitrdImage string `json:"guestInitrdImage,omitempty"`

	// Installs the runtime on a node. It is done once it exits with 0, or has set installDoneLabel and gone idle.
	// +optional
	InstallCmd []string `json:"installCmd,omitempty"`

	// Removes the runtime from a node. It is done once it exits with 0, or has set uninstallDoneLabel and gone idle.
	// +optional
	UninstallCmd []string `json:"uninstallCmd,omitempty"`

	// Runs after uninstallCmd, and must exit. Shoal itself does what the reset of kata-deploy and enclave-cc would.
	// +optional
	CleanupCmd []string `json:"cleanupCmd,omitempty"`

	// +optional
	InstallDoneLabel map[string]string `json:"installDoneLabel,omitempty"`

	// +optional
	UninstallDoneLabel map[string]string `json:"uninstallDoneLabel,omitempty"`

	// +optional
	InstallerVolumes []corev1.Volume `json:"installerVolumes,omitempty"`

	// +optional
	InstallerVolumeMounts []corev1.VolumeMount `json:"installerVolumeMounts,omitempty"`

	// The handlers to install. Shoal makes a RuntimeClass for each.
	// +optional
	RuntimeClasses []RuntimeClass `json:"runtimeClasses,omitempty"`

	// One of runtimeClasses, which the class kata then stands for.
	// +optional
	DefaultRuntimeClassName string `json:"defaultRuntimeClassName,omitempty"`

	// Has the payload turn on debug logs.
	// +optional
	Debug bool `json:"debug,omitempty"`

	// For the payload and the hooks. They replace generated variables of the same name.
	// +optional
	EnvironmentVariables []corev1.EnvVar `json:"environmentVariables,omitempty"`

	// Runs on a node before each install and upgrade.
	// +optional
	PreInstall Hook `json:"preInstall,omitzero"`

	// Runs on a node after the runtime is removed.
	// +optional
	PostUninstall Hook `json:"postUninstall,omitzero"`
}

// RuntimeClass is one handler of the payload.
type RuntimeClass struct {
	Name string `json:"name"`

	// containerd's snapshotter for the handler. Empty: the node's default.
	// +optional
	Snapshotter string `json:"snapshotter"`

	// guest-pull has CRI-O leave the pull of images to the guest.
	// +optional
	PullType string `json:"pulltype"`
}

// Hook is a pod that prepares a node, or tidies up after the runtime.
type Hook struct {
	// Absent: no hook.
	// +optional
	Image string `json:"image,omitempty"`

	// Absent: the script of the reqs-payload image.
	// +optional
	Cmd []string `json:"cmd,omitempty"`

	// +optional
	EnvironmentVariables []corev1.EnvVar `json:"environmentVariables,omitempty"`

	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
}
