package kataconfig

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions beside Ready, Reconciling and Stalled.
const (
	// ConditionInProgress is False only once all that the spec asks for is done.
	ConditionInProgress = "InProgress"
	// ConditionFeatureGates shows the gates, and is False while one of them is misspelt, unreadable or without effect.
	ConditionFeatureGates = "FeatureGatesApplied"
	// ConditionRebootRequired is present while a node needs a reboot that nothing will do by itself.
	ConditionRebootRequired = "RebootRequired"
)

// The reasons of InProgress=True. That of False is empty.
const (
	ReasonInstalling   = "Installing"
	ReasonUpdating     = "Updating"
	ReasonUninstalling = "Uninstalling"
	ReasonFailed       = "Failed"
	ReasonBlocked      = "BlockedByExistingKataPods"
)

// Status is how far Kata has come.
type Status struct {
	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// The RuntimeClasses that pods can use.
	// +optional
	RuntimeClasses []string `json:"runtimeClasses,omitempty"`

	// +optional
	KataNodes Nodes `json:"kataNodes"`

	// +optional
	Conditions []Condition `json:"conditions,omitempty"`

	// True from a change until the machine-config operator has rendered it.
	// +kubebuilder:default=false
	// +optional
	WaitingForMcoToStart bool `json:"waitingForMcoToStart"`
}

// Nodes lists nodes by state.
type Nodes struct {
	// The nodes that have Kata or are getting it.
	// +optional
	NodeCount int `json:"nodeCount"`
	// The length of installed.
	// +optional
	ReadyNodeCount int `json:"readyNodeCount"`

	Installed          []string `json:"installed,omitempty"`
	Installing         []string `json:"installing,omitempty"`
	WaitingToInstall   []string `json:"waitingToInstall,omitempty"`
	FailedToInstall    []string `json:"failedToInstall,omitempty"`
	Uninstalling       []string `json:"uninstalling,omitempty"`
	WaitingToUninstall []string `json:"waitingToUninstall,omitempty"`
	FailedToUninstall  []string `json:"failedToUninstall,omitempty"`

	// The first 50 selected nodes that can't have Kata, and were left unchanged.
	Skipped []string `json:"skipped,omitempty"`
	// The nodes that you must reboot.
	WaitingForReboot []string `json:"waitingForReboot,omitempty"`
}

// Condition converts to metav1.Condition, whose schema would refuse the empty reason of InProgress=False.
type Condition struct {
	Type   string                 `json:"type"`
	Status metav1.ConditionStatus `json:"status"`
	// +optional
	ObservedGeneration int64       `json:"observedGeneration,omitempty"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message"`
}
