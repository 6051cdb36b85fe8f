// Package job is all that the controller and the node agent say to each other:
// an Order in the pod's environment, and a Report in its termination message.
package job

import "shoal.dev/shared/api/v1alpha1"

// OrderVariable is the environment variable that holds the Order as JSON.
const OrderVariable = "SHOAL_ORDER"

// Action is what the agent is asked to do.
type Action string

const (
	// Check runs the host check and changes nothing.
	Check Action = "check"
	// Probe asks the runtime whether it serves the handlers, and changes nothing.
	Probe Action = "probe"
	// Install makes the node serve exactly the order's handlers. It is also the repair.
	Install Action = "install"
	// Uninstall removes all that the rollout put on the node.
	Uninstall Action = "uninstall"
)

// Order is one pod's work.
type Order struct {
	Action   Action `json:"action"`
	Rollout  string `json:"rollout"`
	Revision string `json:"revision"`
	// Runtime is the Node's containerRuntimeVersion, such as containerd://2.1.4.
	Runtime  string             `json:"runtime"`
	Handlers []v1alpha1.Handler `json:"handlers"`
	Host     v1alpha1.Host      `json:"host,omitzero"`
	// Stage is set when the payload installs itself; otherwise the payload is a bundle.
	Stage *Stage `json:"stage,omitempty"`
}

// Stage is one pod's share of a payload's own commands.
type Stage struct {
	// Run is empty for a Check or a Probe.
	Run []v1alpha1.Command `json:"run,omitempty"`
	// Last is set on the stage after which the handlers must be served, or be gone.
	Last bool `json:"last,omitempty"`
	// LinkContainerd is as in the spec.
	LinkContainerd bool `json:"linkContainerd,omitempty"`
}

// Result is how an order ended.
type Result string

const (
	// Done means that the node is as the order asked.
	Done Result = "Done"
	// Unfit means that the host check or the probe failed. Nothing was changed.
	Unfit Result = "Unfit"
	// Busy means that a live sandbox uses what the order would remove or overwrite. Nothing was changed.
	Busy Result = "Busy"
	// Undone means that the order failed, and the runtime's config is as it was before.
	Undone Result = "Undone"
	// Broken means that the order failed, and the runtime didn't come back as it was.
	Broken Result = "Broken"
)

// Report is the agent's answer. The agent exits with 0 only when it is Done.
type Report struct {
	Result Result `json:"result"`
	// Reason is one CamelCase word, and Message the cause and the fix in at most 1,000 bytes.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}
