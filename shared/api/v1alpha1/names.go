package v1alpha1

const (
	// ServiceLabel names the service on its own Deployment, pods, Service and Lease.
	ServiceLabel = "shoal.dev/service"
	// ManagedByLabel names the service that made an object. It is the proof of ownership.
	ManagedByLabel = "shoal.dev/managed-by"
	// RolloutLabel names the RuntimeRollout that a RuntimeClass, node pod or revision belongs to.
	RolloutLabel = "shoal.dev/rollout"
	// SkipLabel keeps every rollout from starting work on a Node where it is "true".
	SkipLabel = "shoal.dev/skip"
	// RetryAnnotation on a RuntimeRollout lifts a halt and retries failed nodes each time its value changes.
	RetryAnnotation = "shoal.dev/retry"
	// OwnerAnnotation on a RuntimeRollout names the object that it was made for, as <Kind>/<name>.
	OwnerAnnotation = "shoal.dev/owner"
	// RolloutFinalizer holds a RuntimeRollout until its runtime is off every node.
	RolloutFinalizer = "shoal.dev/uninstall"

	// HandlerLabelPrefix starts the Node labels that RuntimeClasses select.
	HandlerLabelPrefix = "runtime.shoal.dev/"
	// RevisionLabelPrefix starts the Node labels that show each rollout's verified revision.
	RevisionLabelPrefix = "revision.shoal.dev/"
	// RecordAnnotationPrefix starts the Node annotations that hold each rollout's NodeRecord.
	RecordAnnotationPrefix = "rollout.shoal.dev/"

	// BundlePlaceholder stands for the bundle's folder on the node, in a handler's options and config.
	BundlePlaceholder = "${BUNDLE}"
)

// HandlerLabel is "true" on the nodes that are verified to serve the handler.
func HandlerLabel(handler string) string { return HandlerLabelPrefix + handler }
