// Package engine finds out how the runtime-rollout service is set up.
package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const service = "runtime-rollout"

// NodeNamespace is where the node pods and the revisions are. It goes by the service's own flag,
// since anyone may put a look-alike of a revision in a namespace of their own.
func NodeNamespace(ctx context.Context, api *kit.API) (string, error) {
	filter := kit.Filter{Name: service, Labels: labels.SelectorFromSet(labels.Set{v1alpha1.ServiceLabel: service})}
	deployments, err := kit.NewClient[*appsv1.Deployment](api, "deployments").FetchAll(ctx, filter)
	if err != nil {
		return "", fmt.Errorf("find the service %s: %w", service, err)
	}
	if len(deployments) == 0 {
		return "", fmt.Errorf("the service %s is not installed", service)
	}
	oldest := slices.MinFunc(deployments, func(a, b *appsv1.Deployment) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, container := range oldest.Spec.Template.Spec.Containers {
		for _, arg := range slices.Backward(container.Args) {
			if namespace, found := strings.CutPrefix(arg, "--node-namespace="); found {
				return namespace, nil
			}
		}
	}
	return "", fmt.Errorf("the Deployment %s has no argument --node-namespace", kit.KeyOf(oldest))
}

// Rollouts is the client of RuntimeRollouts.
func Rollouts(api *kit.API) *kit.Client[*v1alpha1.RuntimeRollout] {
	return kit.NewClient[*v1alpha1.RuntimeRollout](api, "runtimerollouts")
}
