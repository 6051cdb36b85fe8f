package v1alpha1

// MaxListedNodes bounds each list of nodes in a rollout's status. Every node's own record is on the Node.
const MaxListedNodes = 50

// RuntimeRolloutStatus sums up the nodes.
type RuntimeRolloutStatus struct {
	Health `json:",inline"`

	// The revision that the spec asks for.
	// +optional
	Revision string `json:"revision,omitempty"`

	// The latest revision that reached every node. Nodes that join during a pause or a halt get it.
	// +optional
	LastGoodRevision string `json:"lastGoodRevision,omitempty"`

	// Identifies the spec and retry that the failures and the halt belong to.
	// +optional
	Attempt string `json:"attempt,omitempty"`

	// Why the rollout halted. It holds until a retry or a new spec.
	// +optional
	Halt string `json:"halt,omitempty"`

	// +optional
	Nodes NodeCounts `json:"nodes,omitzero"`

	// How many nodes run each revision.
	// +optional
	Revisions []RevisionCount `json:"revisions,omitempty"`

	// The first 50 failed nodes.
	// +optional
	FailedNodes []NodeNote `json:"failedNodes,omitempty"`

	// The first 50 skipped nodes.
	// +optional
	SkippedNodes []NodeNote `json:"skippedNodes,omitempty"`

	// The first 50 nodes that are being worked on, or that wait for their sandboxes to end.
	// +optional
	ActiveNodes []NodeNote `json:"activeNodes,omitempty"`
}

// NodeCounts counts nodes by state.
type NodeCounts struct {
	// Nodes that should have the runtime.
	Selected int32 `json:"selected"`
	// Selected nodes that are verified at the current revision.
	Updated int32 `json:"updated"`
	// Selected nodes that wait for their turn.
	Pending int32 `json:"pending"`
	// Selected nodes that are being installed, upgraded or repaired.
	Working int32 `json:"working"`
	// Nodes whose install or removal failed.
	Failed int32 `json:"failed"`
	// Selected nodes that were passed over.
	Skipped int32 `json:"skipped"`
	// Nodes that are no longer selected and still have the runtime.
	Removing int32 `json:"removing"`
	// Nodes that accept sandboxes, at any revision.
	Available int32 `json:"available"`
}

// RevisionCount is how many nodes run one revision.
type RevisionCount struct {
	Revision string `json:"revision"`
	// +optional
	Image string `json:"image,omitempty"`
	Nodes int32  `json:"nodes"`
}

// NodeNote says what is happening on a node, or what went wrong there.
type NodeNote struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// +optional
	Message string `json:"message,omitempty"`
	// The failure counts toward maxFailed, also once its node has been deleted.
	// +optional
	Halts bool `json:"halts,omitempty"`
}
