package v1alpha1

// The pools that every OpenShift cluster has.
const (
	MasterPool = "master"
	WorkerPool = "worker"
)

// ReasonRendering is a rollout's reason from a change until the machine-config operator has rendered it.
const ReasonRendering = "Rendering"

// MachineConfig is a runtime that is part of OpenShift's node image. The machine-config operator
// drains and reboots each node to install, change or remove it.
//
// +kubebuilder:validation:XValidation:rule="has(self.extensions) != has(self.osImageURL)",message="set exactly one of extensions and osImageURL"
// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && self.pool == oldSelf.pool",message="name and pool can't change: delete this rollout and create another"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.logging) || has(self.logging) && self.logging.name == oldSelf.logging.name",message="logging can't be removed or renamed: set its level to info"
type MachineConfig struct {
	// The name of the MachineConfig. Those of a pool are merged in the order of their names.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// The MachineConfigPool that Shoal makes, and moves the selected workers into. With "master",
	// no pool is made and all control-plane nodes get the runtime; nodeSelector must then select them all.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="!(self in ['worker', 'arbiter', 'control-plane'])",message="this role is OpenShift's own; choose another name"
	Pool string `json:"pool"`

	// Extensions of the node image, such as sandboxed-containers.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=128
	// +optional
	Extensions []string `json:"extensions,omitempty"`

	// A layered node image that holds the runtime.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^\s]+$`
	// +optional
	OSImageURL string `json:"osImageURL,omitempty"`

	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=512
	// +optional
	KernelArguments []string `json:"kernelArguments,omitempty"`

	// CRI-O's log level in the pool.
	// +optional
	Logging *Logging `json:"logging,omitempty"`

	// Takes over a MachineConfig, pool and ContainerRuntimeConfig of the same names that belong to no other rollout.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
}

// DefaultLogLevel is CRI-O's own.
const DefaultLogLevel = "info"

// Logging is a ContainerRuntimeConfig. It is made once the level differs from info, and then kept in step.
type Logging struct {
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// +kubebuilder:validation:Enum=fatal;panic;error;warn;info;debug;trace
	Level string `json:"level"`
}

// RoleLabel is the label of a pool's nodes. Its value is empty.
func RoleLabel(pool string) string { return "node-role.kubernetes.io/" + pool }
