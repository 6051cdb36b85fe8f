// Package providers holds the Cluster API operator's seven kinds, which share one spec and one status.
//
// +kubebuilder:object:generate=true
// +groupName=operator.cluster.x-k8s.io
// +versionName=v1alpha2
package providers

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/shared/api/v1alpha1"
)

// GroupVersion is the API group of the provider kinds.
var GroupVersion = schema.GroupVersion{Group: "operator.cluster.x-k8s.io", Version: "v1alpha2"}

// AddToScheme registers every kind of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&CoreProvider{}, &CoreProviderList{},
		&BootstrapProvider{}, &BootstrapProviderList{},
		&ControlPlaneProvider{}, &ControlPlaneProviderList{},
		&InfrastructureProvider{}, &InfrastructureProviderList{},
		&IPAMProvider{}, &IPAMProviderList{},
		&RuntimeExtensionProvider{}, &RuntimeExtensionProviderList{},
		&AddonProvider{}, &AddonProviderList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Provider is an object of any of the seven kinds.
//
// +kubebuilder:object:generate=false
type Provider interface {
	metav1.Object
	runtime.Object
	Type() Type
	Parts() (*Spec, *Status)
	Health() *v1alpha1.Health
}

// Type is one of the seven kinds, with the names that it goes by.
//
// +kubebuilder:object:generate=false
type Type struct {
	Kind     string
	Resource string
	// Word stands for the kind in the names of files and ConfigMaps.
	Word string
	// labelPrefix starts the provider's manifest label.
	labelPrefix string
}

// The seven kinds.
var (
	Core             = Type{"CoreProvider", "coreproviders", "core", "core-"}
	Bootstrap        = Type{"BootstrapProvider", "bootstrapproviders", "bootstrap", "bootstrap-"}
	ControlPlane     = Type{"ControlPlaneProvider", "controlplaneproviders", "control-plane", "control-plane-"}
	Infrastructure   = Type{"InfrastructureProvider", "infrastructureproviders", "infrastructure", "infrastructure-"}
	IPAM             = Type{"IPAMProvider", "ipamproviders", "ipam", "ipam-"}
	RuntimeExtension = Type{"RuntimeExtensionProvider", "runtimeextensionproviders", "runtimeextension", "runtime-extension-"}
	Addon            = Type{"AddonProvider", "addonproviders", "addon", "addon-"}
)

// Types lists the kinds in the order of their installation.
var Types = []Type{Core, Bootstrap, ControlPlane, Infrastructure, IPAM, RuntimeExtension, Addon}

// ManifestLabel is the value of [ProviderLabel] on the components of the named provider.
// A misnamed core has a prefix too, so that it never shares a label with another provider.
func (t Type) ManifestLabel(name string) string {
	if t == Core && name == CoreName {
		return name
	}
	return t.labelPrefix + name
}

// Words lists every spelling of Word that the Cluster API operator has used.
func (t Type) Words() []string {
	if t == ControlPlane {
		return []string{t.Word, "controlplane"}
	}
	return []string{t.Word}
}

// New returns an empty object of the kind.
func (t Type) New() Provider {
	provider := map[Type]Provider{
		Core: &CoreProvider{}, Bootstrap: &BootstrapProvider{}, ControlPlane: &ControlPlaneProvider{},
		Infrastructure: &InfrastructureProvider{}, IPAM: &IPAMProvider{},
		RuntimeExtension: &RuntimeExtensionProvider{}, Addon: &AddonProvider{},
	}[t]
	provider.GetObjectKind().SetGroupVersionKind(GroupVersion.WithKind(t.Kind))
	return provider
}

// Describe names a provider in a message.
func Describe(p Provider) string { return p.Type().Kind + " " + p.GetNamespace() + "/" + p.GetName() }
