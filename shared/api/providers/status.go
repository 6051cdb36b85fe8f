package providers

import "shoal.dev/shared/api/v1alpha1"

// Status is what is installed, and how it is doing.
type Status struct {
	v1alpha1.Health `json:",inline"`

	// The phase in which the last sync ended. Report is the last of an install or an upgrade.
	Phase Phase `json:"phase,omitempty"`
	// The last version that was fully applied. An upgrade changes it only once the new version runs.
	InstalledVersion string `json:"installedVersion,omitempty"`
	// The Cluster API contract of that version.
	Contract string `json:"contract,omitempty"`
	// Where that version came from.
	Source string `json:"source,omitempty"`
	// The digest of its components file.
	ComponentsDigest string `json:"componentsDigest,omitempty"`
	// The objects that this provider has applied, or is about to.
	Inventory []Component `json:"inventory,omitempty"`
	// The parts of the spec that have no effect, such as a patch that matches nothing.
	Warnings []string `json:"warnings,omitempty"`
}

// Component names one object of a provider.
type Component struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (c Component) String() string {
	if c.Namespace == "" {
		return c.Kind + " " + c.Name
	}
	return c.Kind + " " + c.Namespace + "/" + c.Name
}

// Phase is one step of a sync.
type Phase string

// The phases, in their order.
const (
	PhasePreflight Phase = "Preflight"
	PhaseFetch     Phase = "Fetch"
	PhaseRender    Phase = "Render"
	PhaseApply     Phase = "Apply"
	PhasePrune     Phase = "Prune"
	PhaseReport    Phase = "Report"
	PhaseDelete    Phase = "Delete"
)

// The conditions that providers have beside Ready, Reconciling and Stalled.
const (
	ConditionPreflight = "PreflightCheckPassed"
	ConditionInstalled = "ProviderInstalled"
	ConditionUpgraded  = "ProviderUpgraded"
)

// The Cluster API operator's reasons, in its spelling.
const (
	ReasonPreflightPassed     = "PreflightChecksPassed"
	ReasonVersionFormat       = "IncorrectVersionFormat"
	ReasonDowngrade           = "UnsupportedProviderDowngradeReason"
	ReasonCoreName            = "IncorrectCoreProviderNameReason"
	ReasonFetchConfig         = "FetchConfigValidationError"
	ReasonGitHubToken         = "InvalidGithubTokenError"
	ReasonDuplicate           = "MoreThanOneExists"
	ReasonWaitingForCore      = "WaitingForCoreProviderReady"
	ReasonUnknownProvider     = "UnknownProvider"
	ReasonFetch               = "ComponentsFetchError"
	ReasonIncompatible        = "CAPIVersionIncompatibility"
	ReasonCustomization       = "ComponentsCustomizationError"
	ReasonPatch               = "ComponentsPatchError"
	ReasonImageOverride       = "ComponentsImageOverrideError"
	ReasonUpgrade             = "ComponentsUpgradeError"
	ReasonDeletion            = "OldComponentsDeletionError"
	ReasonAvailable           = "MinimumReplicasAvailable"
	ReasonReplicasUnavailable = "MinimumReplicasUnavailable"
)

// The reasons that Shoal adds.
const (
	ReasonInputMissing          = "InputMissing"
	ReasonNamespaceNotAllowed   = "NamespaceNotAllowed"
	ReasonRateLimited           = "RateLimited"
	ReasonWaitingForCertManager = "WaitingForCertManager"
	ReasonWaitingForAPI         = "WaitingForAPI"
	ReasonNameTaken             = "NameTaken"
	ReasonStoredVersions        = "StoredVersionsForbid"
	ReasonApply                 = "ComponentsApplyError"
	ReasonRollingOut            = "RollingOut"
	ReasonRolloutStuck          = "ProgressDeadlineExceeded"
	ReasonInUse                 = "InUse"
)

// Names that the Cluster API operator and clusterctl have set, and Shoal's own.
const (
	// CoreName is the only name that a CoreProvider may have.
	CoreName = "cluster-api"
	// Finalizer holds a provider until its components are removed.
	Finalizer = "provider.cluster.x-k8s.io"
	// ProviderLabel holds the manifest label on every component.
	ProviderLabel = "cluster.x-k8s.io/provider"
	// ClusterctlLabel is on every component, with no value.
	ClusterctlLabel = "clusterctl.cluster.x-k8s.io"
	// OwnerAnnotation names the provider that applied a component, as namespace/manifest label.
	OwnerAnnotation = "shoal.dev/provider"
	// RefreshAnnotation on a provider has its release downloaded again each time its value changes.
	RefreshAnnotation = "shoal.dev/refresh"
	// SkipAnnotation, patched onto a component as "true", leaves it out of the release.
	SkipAnnotation = "shoal.dev/skip"
)
