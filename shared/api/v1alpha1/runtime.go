package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Runtime is the part of a rollout's spec that ends up on nodes. Its hash, without
// the payload's pull settings, is the revision; changing it upgrades every node.
type Runtime struct {
	// The image that holds the runtime.
	// +optional
	Payload *Payload `json:"payload,omitempty"`

	// Runs a payload that installs itself, instead of unpacking it as a bundle.
	// +optional
	Commands *Commands `json:"commands,omitempty"`

	// Has OpenShift's machine-config operator install the runtime.
	// +optional
	MachineConfig *MachineConfig `json:"machineConfig,omitempty"`

	// The CRI handlers that nodes must serve.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	Handlers []Handler `json:"handlers"`

	// What the runtime needs of a node, and where the node's configuration is.
	// +optional
	Host Host `json:"host,omitzero"`
}

// HandlerNames lists the handlers in the order of the spec.
func (r *Runtime) HandlerNames() []string {
	names := make([]string, len(r.Handlers))
	for i, handler := range r.Handlers {
		names[i] = handler.Name
	}
	return names
}

// Payload is an image with a runtime in it.
type Payload struct {
	// Pin it by digest or by a tag that never moves: only a change to this text upgrades nodes.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^\s]+$`
	Image string `json:"image"`

	// The folder in the image that is copied to each node as the bundle. Absent: /bundle.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^(/[A-Za-z0-9_][A-Za-z0-9._+-]*)+/?$`
	// +optional
	Path string `json:"path,omitempty"`

	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	// +optional
	PullPolicy corev1.PullPolicy `json:"pullPolicy,omitempty"`

	// Secrets in the namespace of the node pods.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	PullSecrets []corev1.LocalObjectReference `json:"pullSecrets,omitempty"`
}

// Handler is one entry in the runtime table of containerd or CRI-O.
//
// +kubebuilder:validation:XValidation:rule="!(self.name in ['runc', 'crun'])",message="runc and crun are the nodes' own handlers; choose another name"
type Handler struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// A containerd shim, as a path inside the bundle.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][A-Za-z0-9._+-]*(/[A-Za-z0-9_][A-Za-z0-9._+-]*)*$`
	// +optional
	Shim string `json:"shim,omitempty"`

	// An OCI runtime with runc's command line, as a path inside the bundle. With a shim, which must
	// then be runc's or gVisor's, it is the runtime that the shim runs.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][A-Za-z0-9._+-]*(/[A-Za-z0-9_][A-Za-z0-9._+-]*)*$`
	// +optional
	Binary string `json:"binary,omitempty"`

	// containerd's runtime_type. Absent: io.containerd.runc.v2 for a binary; for a shim it follows
	// from the file name, so containerd-shim-runsc-v1 gives io.containerd.runsc.v1.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)+$`
	// +optional
	RuntimeType string `json:"runtimeType,omitempty"`

	// The containerd snapshotter for this handler's containers.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Snapshotter string `json:"snapshotter,omitempty"`

	// containerd's options table for the handler, or further keys of CRI-O's runtime table.
	// ${BUNDLE} in a string stands for the bundle's folder.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Options *runtime.RawExtension `json:"options,omitempty"`

	// The text of the shim's own config file. It is stored beside the bundle and passed to the shim
	// as its config path. ${BUNDLE} stands for the bundle's folder.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	Config string `json:"config,omitempty"`

	// Patterns of the pod annotations that are passed to the runtime.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=317
	// +optional
	PodAnnotations []string `json:"podAnnotations,omitempty"`

	// Keeps the host's devices out of privileged containers, as VM runtimes need.
	// +optional
	PrivilegedWithoutHostDevices bool `json:"privilegedWithoutHostDevices,omitempty"`
}

// Host is what a runtime needs of a node.
type Host struct {
	// Skips nodes that have no /dev/kvm.
	// +optional
	RequireKVM bool `json:"requireKVM,omitempty"`

	// containerd's config file, for nodes that keep it in an unusual place. Absent: detected on each node.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^(/[A-Za-z0-9_][A-Za-z0-9._+-]*)+$`
	// +optional
	ConfigPath string `json:"configPath,omitempty"`
}

// Commands drives a payload that installs itself. Such a payload overwrites files in
// place, so a node is upgraded only once it has no sandboxes.
type Commands struct {
	// Run in order on each node, one pod each. The handlers must be served after the last.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	Install []Stage `json:"install"`

	// Run in order to remove the runtime.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	Uninstall []Stage `json:"uninstall"`
}

// Stage is one privileged pod on a node.
type Stage struct {
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Absent: the payload's image.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Image string `json:"image,omitempty"`

	// Run in order in the image, with no shell.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Run []Command `json:"run"`

	// NODE_NAME is always set.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// +kubebuilder:validation:MaxItems=64
	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	// +kubebuilder:validation:MaxItems=64
	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`

	// Gives the pod a token that can read and label its own node.
	// +optional
	UsesAPI bool `json:"usesAPI,omitempty"`

	// Shows the payload each node's containerd folder as /etc/containerd, wherever its distribution keeps it.
	// Neither the image nor a mount may have that path.
	// +optional
	LinkContainerd bool `json:"linkContainerd,omitempty"`
}

// Command is one program of a stage.
type Command struct {
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Command []string `json:"command"`

	// For a command that never exits: it is done once it has put one of these labels on the node and gone idle.
	// They are cleared before the stage and removed with the runtime. Needs usesAPI.
	// +kubebuilder:validation:MaxProperties=8
	// +optional
	DoneLabels map[string]string `json:"doneLabels,omitempty"`

	// Also takes an exit with 0 as done, with none of doneLabels on the node. That always holds for a removal.
	// +optional
	ExitSuffices bool `json:"exitSuffices,omitempty"`
}
