// Package preview tells tools what the controller would do, by running its own checks and planner. It stores nothing.
package preview

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"

	"k8s.io/client-go/rest"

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
)

// Of previews a rollout that has its defaults, and the status of the stored one if there is one.
func Of(ctx context.Context, api *kit.API, nodeNamespace string, object *v1alpha1.RuntimeRollout) (Preview, error) {
	return reading(ctx, api, func(ctx context.Context, service *kit.Service) (Preview, error) {
		return rollout.PreviewOf(ctx, service, nodeNamespace, object)
	})
}

// Earlier lists the stored revisions other than that of the rollout's spec, the latest first.
func Earlier(ctx context.Context, api *kit.API, nodeNamespace string, object *v1alpha1.RuntimeRollout) ([]Revision, error) {
	return reading(ctx, api, func(ctx context.Context, service *kit.Service) ([]Revision, error) {
		history, current := revision.Watch(service, nodeNamespace), revision.ID(&object.Spec.Runtime)
		err := service.Start(ctx)
		return slices.DeleteFunc(history.Of(object.Name), func(r Revision) bool { return r.ID == current }), err
	})
}

// reading gives read a service that gives up at the first failure, where a controller's would wait for ever.
func reading[T any](ctx context.Context, api *kit.API, read func(context.Context, *kit.Service) (T, error)) (result T, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	config := rest.CopyConfig(api.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impatient{next, cancel} })
	if api, err = kit.Connect(config, api.Name); err != nil {
		return result, err
	}
	// Its objects are recognised by the service's name.
	api.Name = "runtime-rollout"
	service, err := kit.NewService(ctx, api, "")
	if err != nil {
		return result, err
	}
	if result, err = read(ctx, service); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

type impatient struct {
	next   http.RoundTripper
	giveUp context.CancelCauseFunc
}

func (t impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	switch {
	case err != nil:
		t.giveUp(err)
	case request.Method == http.MethodGet && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden}, response.StatusCode):
		t.giveUp(fmt.Errorf("you need the right to list and watch %s: %s", path.Base(request.URL.Path), response.Status))
	}
	return response, err
}
