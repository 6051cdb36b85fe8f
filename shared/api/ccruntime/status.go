package ccruntime

import "shoal.dev/shared/api/v1alpha1"

// Status is derived from the live nodes.
type Status struct {
	v1alpha1.Health `json:",inline"`

	// +optional
	RuntimeName RuntimeName `json:"runtimeName,omitempty"`

	// The classes, joined by commas, from the time that the runtime first reaches every node.
	// +optional
	RuntimeClass string `json:"runtimeClass"`

	// The selected nodes.
	// +optional
	TotalNodesCount int `json:"totalNodesCount"`

	// The RuntimeRollout that does the work.
	// +optional
	Rollout string `json:"rollout,omitempty"`

	// The revision that the spec asks for. Each node's own is in its label revision.shoal.dev/<rollout>.
	// +optional
	Revision string `json:"revision,omitempty"`

	// How many nodes run each revision, and its image.
	// +optional
	Revisions []v1alpha1.RevisionCount `json:"revisions,omitempty"`

	// The selected nodes, on their way to the current revision.
	// +optional
	Installation Installation `json:"installationStatus,omitzero"`

	// The nodes that are losing the runtime, or have lost it.
	// +optional
	Uninstallation Uninstallation `json:"unInstallationStatus,omitzero"`

	// The latest upgrade. Empty before the first.
	// +optional
	Upgrade Upgrade `json:"upgradeStatus,omitzero"`
}

// Results are the nodes on which some work has ended.
type Results struct {
	// +optional
	Completed Completed `json:"completed,omitzero"`
	// +optional
	Failed Failed `json:"failed,omitzero"`
}

// Installation is the progress toward the current revision.
type Installation struct {
	Results `json:",inline"`
	// +optional
	InProgress Installing `json:"inProgress,omitzero"`
}

// Uninstallation is the progress of the removal.
type Uninstallation struct {
	Results `json:",inline"`
	// +optional
	InProgress Uninstalling `json:"inProgress,omitzero"`
}

// Upgrade is the progress from an earlier revision.
type Upgrade struct {
	Results `json:",inline"`
	// The revision that nodes are upgraded to.
	// +optional
	Revision string `json:"revision,omitempty"`
	// +optional
	InProgress Upgrading `json:"inProgress,omitzero"`
}

// Installing are the nodes that are being worked on.
type Installing struct {
	// +optional
	Count int `json:"inProgressNodesCount,omitempty"`
	// +optional
	Nodes []string `json:"binariesInstallNodesList,omitempty"`
}

// Uninstalling are the nodes that still have the runtime, and are to lose it.
type Uninstalling struct {
	// +optional
	Count int `json:"inProgressNodesCount,omitempty"`
	// +optional
	Nodes []string `json:"binariesUninstallNodesList,omitempty"`
}

// Upgrading are the nodes that still have an earlier revision.
type Upgrading struct {
	// +optional
	Count int `json:"inProgressNodesCount,omitempty"`
	// +optional
	Nodes []string `json:"binariesUpgradeNodesList,omitempty"`
}

// Completed are the nodes on which the work is verified.
type Completed struct {
	// +optional
	Count int `json:"completedNodesCount,omitempty"`
	// +optional
	Nodes []string `json:"completedNodesList,omitempty"`
}

// Failed are the nodes that failed or were skipped.
type Failed struct {
	// +optional
	Count int `json:"failedNodesCount,omitempty"`
	// The first 50.
	// +optional
	Nodes []FailedNode `json:"failedNodesList,omitempty"`
}

// FailedNode is a node and what went wrong there.
type FailedNode struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}
