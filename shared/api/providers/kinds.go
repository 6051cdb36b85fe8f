package providers

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/v1alpha1"
)

// CoreProvider installs Cluster API itself into its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=cacp,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InstalledVersion",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type CoreProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// Type implements [Provider].
func (*CoreProvider) Type() Type { return Core }

// Parts implements [Provider].
func (p *CoreProvider) Parts() (*Spec, *Status) { return &p.Spec, &p.Status }

// Health implements [Provider].
func (p *CoreProvider) Health() *v1alpha1.Health { return &p.Status.Health }

// CoreProviderList is a list of CoreProviders.
//
// +kubebuilder:object:root=true
type CoreProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CoreProvider `json:"items"`
}

// BootstrapProvider installs a bootstrap provider into its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=cabp,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InstalledVersion",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type BootstrapProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// Type implements [Provider].
func (*BootstrapProvider) Type() Type { return Bootstrap }

// Parts implements [Provider].
func (p *BootstrapProvider) Parts() (*Spec, *Status) { return &p.Spec, &p.Status }

// Health implements [Provider].
func (p *BootstrapProvider) Health() *v1alpha1.Health { return &p.Status.Health }

// BootstrapProviderList is a list of BootstrapProviders.
//
// +kubebuilder:object:root=true
type BootstrapProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []BootstrapProvider `json:"items"`
}

// ControlPlaneProvider installs a control plane provider into its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=cacpp,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InstalledVersion",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ControlPlaneProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// Type implements [Provider].
func (*ControlPlaneProvider) Type() Type { return ControlPlane }

// Parts implements [Provider].
func (p *ControlPlaneProvider) Parts() (*Spec, *Status) { return &p.Spec, &p.Status }

// Health implements [Provider].
func (p *ControlPlaneProvider) Health() *v1alpha1.Health { return &p.Status.Health }

// ControlPlaneProviderList is a list of ControlPlaneProviders.
//
// +kubebuilder:object:root=true
type ControlPlaneProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ControlPlaneProvider `json:"items"`
}

// InfrastructureProvider installs an infrastructure provider into its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=caip,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InstalledVersion",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type InfrastructureProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// Type implements [Provider].
func (*InfrastructureProvider) Type() Type { return Infrastructure }

// Parts implements [Provider].
func (p *InfrastructureProvider) Parts() (*Spec, *Status) { return &p.Spec, &p.Status }

// Health implements [Provider].
func (p *InfrastructureProvider) Health() *v1alpha1.Health { return &p.Status.Health }

// InfrastructureProviderList is a list of InfrastructureProviders.
//
// +kubebuilder:object:root=true
type InfrastructureProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []InfrastructureProvider `json:"items"`
}

// IPAMProvider installs an IP address management provider into its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=caipamp,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InstalledVersion",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type IPAMProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// Type implements [Provider].
func (*IPAMProvider) Type() Type { return IPAM }

// Parts implements [Provider].
func (p *IPAMProvider) Parts() (*Spec, *Status) { return &p.Spec, &p.Status }

// Health implements [Provider].
func (p *IPAMProvider) Health() *v1alpha1.Health { return &p.Status.Health }

// IPAMProviderList is a list of IPAMProviders.
//
// +kubebuilder:object:root=true
type IPAMProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []IPAMProvider `json:"items"`
}

// RuntimeExtensionProvider installs a runtime extension into its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=carep,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InstalledVersion",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type RuntimeExtensionProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// Type implements [Provider].
func (*RuntimeExtensionProvider) Type() Type { return RuntimeExtension }

// Parts implements [Provider].
func (p *RuntimeExtensionProvider) Parts() (*Spec, *Status) { return &p.Spec, &p.Status }

// Health implements [Provider].
func (p *RuntimeExtensionProvider) Health() *v1alpha1.Health { return &p.Status.Health }

// RuntimeExtensionProviderList is a list of RuntimeExtensionProviders.
//
// +kubebuilder:object:root=true
type RuntimeExtensionProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RuntimeExtensionProvider `json:"items"`
}

// AddonProvider installs an add-on provider into its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=caap,categories=shoal
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="InstalledVersion",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type AddonProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// Type implements [Provider].
func (*AddonProvider) Type() Type { return Addon }

// Parts implements [Provider].
func (p *AddonProvider) Parts() (*Spec, *Status) { return &p.Spec, &p.Status }

// Health implements [Provider].
func (p *AddonProvider) Health() *v1alpha1.Health { return &p.Status.Health }

// AddonProviderList is a list of AddonProviders.
//
// +kubebuilder:object:root=true
type AddonProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AddonProvider `json:"items"`
}
