package v1alpha1

import "time"

// NodeRecord is one rollout's progress on one node. It is stored as JSON in the Node's annotation
// RecordAnnotationPrefix + the rollout's name, and outlives releases: fields may only be added.
//
// +kubebuilder:object:generate=false
type NodeRecord struct {
	// Revision was verified on the node, and serves Handlers.
	Revision   string    `json:"revision,omitempty"`
	Handlers   []string  `json:"handlers,omitempty"`
	VerifiedAt time.Time `json:"verifiedAt,omitzero"`
	// Machine and Boot are digests of the machine id, and of the boot id and the runtime's version, at that time.
	Machine string `json:"machine,omitempty"`
	Boot    string `json:"boot,omitempty"`
	// Lost says that Revision has stopped working, and must be repaired before the node gets its labels back.
	Lost bool `json:"lost,omitempty"`
	// Unlisted says that the kubelet doesn't list a handler that the runtime does serve, so its list proves nothing.
	Unlisted bool `json:"unlisted,omitempty"`
	// Touched is the last revision that may have left files without being verified.
	Touched string `json:"touched,omitempty"`
	// NotAdoptable says that the node has an earlier installer's labels, but doesn't serve the handlers.
	NotAdoptable bool `json:"notAdoptable,omitempty"`
	// Cordoned says that the rollout cordoned the node, and must uncordon it.
	Cordoned bool `json:"cordoned,omitempty"`

	Work    *NodeWork    `json:"work,omitempty"`
	Failure *NodeFailure `json:"failure,omitempty"`
}

// NodeTask is why a node is worked on.
type NodeTask string

// The tasks.
const (
	// TaskInstall brings a node to a new revision, within the window.
	TaskInstall NodeTask = "Install"
	// TaskJoin gives a new node a proven revision, outside the window.
	TaskJoin NodeTask = "Join"
	// TaskRepair checks a node's own revision again and restores it, outside the window.
	TaskRepair NodeTask = "Repair"
	// TaskAdopt verifies what another installer left, and changes nothing.
	TaskAdopt NodeTask = "Adopt"
	// TaskUninstall removes the runtime, within the window.
	TaskUninstall NodeTask = "Uninstall"
)

// NodeWork is a task in progress.
//
// +kubebuilder:object:generate=false
type NodeWork struct {
	Task     NodeTask `json:"task"`
	Revision string   `json:"revision"`
	// Steps are those still to do. The first is in progress, since Since.
	Steps []NodeStep `json:"steps"`
	Since time.Time  `json:"since"`
	// Machine and Boot are those that the task began with. Its result says nothing of later ones.
	Machine string `json:"machine,omitempty"`
	Boot    string `json:"boot,omitempty"`
	// Declines counts the pods that met a live sandbox and changed nothing. Declined is what the last of them said.
	Declines uint   `json:"declines,omitempty"`
	Declined string `json:"declined,omitempty"`
}

// StepKind is one kind of a task's steps.
type StepKind string

// The kinds of step. All but Vacate run a pod.
const (
	// StepCheck pulls the image and checks the host, before anything is disturbed.
	StepCheck StepKind = "check"
	// StepVacate waits for the node's sandboxes to end, or drains it.
	StepVacate StepKind = "vacate"
	// StepApply changes the node.
	StepApply StepKind = "apply"
	// StepProbe asks the runtime for the handlers.
	StepProbe StepKind = "probe"
	// StepVerify runs the user's verification pod.
	StepVerify StepKind = "verify"
)

// NodeStep is one step of a task.
//
// +kubebuilder:object:generate=false
type NodeStep struct {
	Kind StepKind `json:"kind"`
	// Name is the stage that is applied, or the handler that is verified.
	Name string `json:"name,omitempty"`
}

// NodeFailure keeps a node from being tried again until the next attempt.
//
// +kubebuilder:object:generate=false
type NodeFailure struct {
	// Attempt is that of the rollout's status at the time.
	Attempt string `json:"attempt"`
	// Goals are the revisions that failed here, and "" for the removal.
	Goals   []string `json:"goals"`
	Reason  string   `json:"reason"`
	Message string   `json:"message"`
	// Skipped says that the node was unfit, and is unchanged.
	Skipped bool `json:"skipped,omitempty"`
	// Halts says that the failure counts toward maxFailed. Any other is forgotten once Boot no longer matches.
	Halts bool   `json:"halts,omitempty"`
	Boot  string `json:"boot,omitempty"`
	// Pod is kept for its logs.
	Pod string `json:"pod,omitempty"`
}
