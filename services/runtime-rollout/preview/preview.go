// Package preview tells tools what the controller would do, by running its own checks and planner. It stores nothing.
// Like the controller, it keeps trying a watch that is refused, until the context ends.
package preview

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/services/runtime-rollout/internal/revision"
	"shoal.dev/services/runtime-rollout/internal/rollout"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

type (
	// Preview is what the controller would make of a rollout.
	Preview = rollout.Preview
	// Fate is what would happen to one node.
	Fate = plan.Fate
	// Revision is a runtime that a rollout has had, without its pull policy and secrets.
	Revision = revision.Revision
	// Node is what the controller knows of a Node.
	Node = plan.Node
)

// NodeOf reduces a Node. A heartbeat leaves the result equal.
func NodeOf(node *corev1.Node) *Node { return plan.NodeOf(node) }

// Selection says which nodes one of the cluster's rollouts asks for.
func Selection(object *v1alpha1.RuntimeRollout, all []*v1alpha1.RuntimeRollout) func(*Node) bool {
	return rollout.Selection(object, all)
}

// Of previews a rollout that has its defaults, and the status of the stored one if there is one.
func Of(ctx context.Context, api *kit.API, nodeNamespace string, object *v1alpha1.RuntimeRollout) (Preview, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	service, err := asController(ctx, api)
	if err != nil {
		return Preview{}, err
	}
	return rollout.PreviewOf(ctx, service, nodeNamespace, object)
}

// Earlier lists the stored revisions other than that of the rollout's spec, the latest first.
func Earlier(ctx context.Context, api *kit.API, nodeNamespace string, object *v1alpha1.RuntimeRollout) ([]Revision, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	service, err := asController(ctx, api)
	if err != nil {
		return nil, err
	}
	history, current := revision.Watch(service, nodeNamespace), revision.ID(&object.Spec.Runtime)
	err = service.Start(ctx)
	return slices.DeleteFunc(history.Of(object.Name), func(r Revision) bool { return r.ID == current }), err
}

// asController takes the controller's name, by which it knows its own objects.
func asController(ctx context.Context, api *kit.API) (*kit.Service, error) {
	return kit.NewService(ctx, &kit.API{Name: "runtime-rollout", Config: api.Config, HTTP: api.HTTP}, "")
}
