package providers

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Spec says which release to install, and what to change in it.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.manifestPatches) && has(self.patches))",message="set only one of patches and manifestPatches"
type Spec struct {
	// A full semantic version, such as v1.12.0. Empty: the newest that fits the core, which is then written here.
	Version string `json:"version,omitempty"`
	// The Secret whose keys are the release's variables and the source's credentials.
	ConfigSecret *Reference `json:"configSecret,omitempty"`
	// Where the release comes from. Absent: the source that is known for this kind and name.
	FetchConfig *FetchConfig `json:"fetchConfig,omitempty"`
	// A ConfigMap whose key "manifests" holds further objects, which are treated as part of the release.
	AdditionalManifests *Reference `json:"additionalManifests,omitempty"`

	Customization `json:",inline"`
	// Changes to the release's other Deployments, by name.
	AdditionalDeployments map[string]Customization `json:"additionalDeployments,omitempty"`

	// JSON merge patches in YAML. Each applies to the objects of its kind, and of its apiVersion, name and namespace if given.
	ManifestPatches []string `json:"manifestPatches,omitempty"`
	// Patches with a target.
	Patches []Patch `json:"patches,omitempty"`

	// What deleting this object does. Delete, the default, waits until nothing needs the provider
	// and removes its components. Force doesn't wait. Orphan leaves the components running.
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// DeletionPolicy says what happens to a provider's components when its object is deleted.
//
// +kubebuilder:validation:Enum=Delete;Force;Orphan
type DeletionPolicy string

// The policies other than the default.
const (
	DeletionForce  DeletionPolicy = "Force"
	DeletionOrphan DeletionPolicy = "Orphan"
)

// Reference names a Secret or a ConfigMap.
type Reference struct {
	Name string `json:"name"`
	// Empty: the provider's.
	Namespace string `json:"namespace,omitempty"`
}

// FetchConfig is the source of a release.
//
// +kubebuilder:validation:XValidation:rule="[has(self.oci), has(self.url), has(self.selector)].exists_one(x,x)",message="set exactly one of oci, url and selector"
type FetchConfig struct {
	// The components file on GitHub, GitLab or any HTTPS server, with metadata.yaml beside it.
	URL string `json:"url,omitempty"`
	// An OCI artifact, as registry/repository with an optional tag or digest. The default tag is the version.
	OCI string `json:"oci,omitempty"`
	// Selects ConfigMaps in the provider's namespace, one for each version.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// For oci: Secrets of type kubernetes.io/dockerconfigjson in the provider's namespace.
	PullSecrets []corev1.LocalObjectReference `json:"pullSecrets,omitempty"`
	// The digest that the components file must have.
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	ComponentsDigest string `json:"componentsDigest,omitempty"`
}

// Patch changes the objects that its target selects.
type Patch struct {
	// In YAML or JSON: a list is an RFC 6902 patch, and a map is a merge patch, which replaces whole lists.
	Patch string `json:"patch,omitempty"`
	// Absent: every object.
	Target *PatchTarget `json:"target,omitempty"`
	// Makes a map a strategic merge patch, which merges lists such as containers by name. Only for Kubernetes' own kinds.
	Strategic bool `json:"strategic,omitempty"`
}

// PatchTarget selects objects. An empty field matches any.
type PatchTarget struct {
	Group         string `json:"group,omitempty"`
	Version       string `json:"version,omitempty"`
	Kind          string `json:"kind,omitempty"`
	Name          string `json:"name,omitempty"`
	Namespace     string `json:"namespace,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
}

// Customization changes one Deployment.
type Customization struct {
	// Flags of the controller manager. They win over deployment.containers[].args.
	Manager *Manager `json:"manager,omitempty"`
	// Changes to the Deployment.
	Deployment *Deployment `json:"deployment,omitempty"`
}

// Deployment holds fields that replace the release's.
type Deployment struct {
	// +kubebuilder:validation:Minimum=0
	Replicas     *int              `json:"replicas,omitempty"`
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// An empty list removes the release's tolerations.
	Tolerations *[]corev1.Toleration `json:"tolerations,omitempty"`
	// A pod's affinity. It is checked when the release is rendered, as its schema would be most of this CRD.
	// +kubebuilder:pruning:PreserveUnknownFields
	Affinity           *runtime.RawExtension         `json:"affinity,omitempty"`
	Containers         []Container                   `json:"containers,omitempty"`
	ServiceAccountName string                        `json:"serviceAccountName,omitempty"`
	ImagePullSecrets   []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// Container changes the container of the same name.
type Container struct {
	Name     string `json:"name"`
	ImageURL string `json:"imageUrl,omitempty"`
	// Flags to set, with their dashes.
	Args map[string]string `json:"args,omitempty"`
	// Variables to set.
	Env       []corev1.EnvVar              `json:"env,omitempty"`
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	Command   []string                     `json:"command,omitempty"`
}
