package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FeatureSetName is the name of the only FeatureSet.
const FeatureSetName = "cluster"

// These annotations of the FeatureSet name the ConfigMap that it was made from, as <namespace>/<name>,
// and its resource version, which is empty if there was none.
const (
	GateSourceAnnotation        = "shoal.dev/source"
	GateSourceVersionAnnotation = "shoal.dev/source-version"
)

// The gates, by their keys in the ConfigMap.
const (
	GateConfidential           = "confidential"
	GateLayeredImageDeployment = "layeredImageDeployment"
	GateDeploymentMode         = "deploymentMode"
	GateCAAUpdateStrategy      = "caaUpdateStrategy"
)

// DeploymentMode is how a KataConfig reaches nodes.
type DeploymentMode string

// The deployment modes.
const (
	DeploymentMachineConfig     DeploymentMode = "MachineConfig"
	DeploymentDaemonSet         DeploymentMode = "DaemonSet"
	DeploymentDaemonSetFallback DeploymentMode = "DaemonSetFallback"
)

// CAAUpdateStrategy is when cloud-api-adaptor's pods are replaced.
type CAAUpdateStrategy string

// The update strategies.
const (
	CAARollingUpdate CAAUpdateStrategy = "RollingUpdate"
	CAAOnDelete      CAAUpdateStrategy = "OnDelete"
)

// GateOrigin is where a gate's value comes from.
//
// +kubebuilder:validation:Enum=Default;ConfigMap;Kept;Unknown
type GateOrigin string

// The origins.
const (
	// OriginDefault is a gate that nobody has set.
	OriginDefault GateOrigin = "Default"
	// OriginConfigMap is a value that the ConfigMap holds now.
	OriginConfigMap GateOrigin = "ConfigMap"
	// OriginKept is an earlier value, which stays because the ConfigMap doesn't clearly ask for another.
	OriginKept GateOrigin = "Kept"
	// OriginUnknown is a gate with an unreadable value and no earlier one. Its dependants wait.
	OriginUnknown GateOrigin = "Unknown"
)

// Gate is one feature gate, as it is in effect.
type Gate struct {
	Name string `json:"name"`
	// In its one canonical spelling. Absent while the origin is Unknown.
	// +optional
	Value  string     `json:"value,omitempty"`
	Origin GateOrigin `json:"origin"`
	// Why the value is kept or unknown, and how to change that.
	// +optional
	Message string `json:"message,omitempty"`
}

// FeatureSet shows the feature gates that are in effect. The feature-gates service writes it
// from the ConfigMap osc-feature-gates, which is the place to change them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Confidential",type=string,JSONPath=`.gates[?(@.name=="confidential")].value`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.gates[?(@.name=="deploymentMode")].value`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="the only FeatureSet is named cluster"
type FeatureSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Every gate. They are outside of status, so that a restore from backup keeps them.
	// +listType=map
	// +listMapKey=name
	// +optional
	Gates []Gate `json:"gates,omitempty"`

	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status FeatureSetStatus `json:"status,omitzero"`
}

// FeatureSetStatus says whether the ConfigMap was understood.
type FeatureSetStatus struct {
	Health `json:",inline"`
}

// Health returns the status fields that all kinds share.
func (f *FeatureSet) Health() *Health { return &f.Status.Health }

// Gate returns the named gate. Its origin is Unknown if it isn't published, also on a nil FeatureSet.
func (f *FeatureSet) Gate(name string) Gate {
	if f != nil {
		for _, gate := range f.Gates {
			if gate.Name == name {
				return gate
			}
		}
	}
	return Gate{Name: name, Origin: OriginUnknown, Message: "FeatureSet cluster doesn't list the gate " + name + ": install or start the feature-gates service"}
}

// Known says that the gate has a value. Where it has none, wait and show its Message; never assume the default.
func (g Gate) Known() bool { return g.Value != "" }

// Confidential says whether sandboxes must be confidential VMs.
func (f *FeatureSet) Confidential() (on, known bool) {
	gate := f.Gate(GateConfidential)
	return gate.Value == "true", gate.Known()
}

// LayeredImageDeployment says whether Kata comes from a layered node image, and not from an extension.
func (f *FeatureSet) LayeredImageDeployment() (on, known bool) {
	gate := f.Gate(GateLayeredImageDeployment)
	return gate.Value == "true", gate.Known()
}

// DeploymentMode says how a KataConfig reaches nodes.
func (f *FeatureSet) DeploymentMode() (mode DeploymentMode, known bool) {
	gate := f.Gate(GateDeploymentMode)
	return DeploymentMode(gate.Value), gate.Known()
}

// CAAUpdateStrategy says when cloud-api-adaptor's pods are replaced.
func (f *FeatureSet) CAAUpdateStrategy() (strategy CAAUpdateStrategy, known bool) {
	gate := f.Gate(GateCAAUpdateStrategy)
	return CAAUpdateStrategy(gate.Value), gate.Known()
}

// FeatureSetList is a list of FeatureSets.
//
// +kubebuilder:object:root=true
type FeatureSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FeatureSet `json:"items"`
}
