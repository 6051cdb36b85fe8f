// Package rollout steers RuntimeRollouts, and plans changes to them and to the kinds that own one.
package rollout

import (
	"context"
	"errors"
	"slices"

	cctranslate "shoal.dev/services/cc-runtime/translate"
	"shoal.dev/services/kata-config/facts"
	katatranslate "shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/plan"
)

// owner is a kind whose objects each have a RuntimeRollout made for them. All have spec.strategy.paused, and pass on the retry annotation.
type owner struct {
	kind string
	// runtimeFields are what a user edits to go back to an earlier runtime.
	runtimeFields string
	// translate is the adapter's own. A spec that it refuses gives a refusal, not an error.
	translate func(context.Context, *plan.Request) (spec v1alpha1.RuntimeRolloutSpec, refusal string, err error)
}

var owners = []owner{
	{"CcRuntime", "spec.config", translateCcRuntime},
	{"KataConfig", "spec or the feature gates", translateKataConfig},
}

// declared finds a kind in the table of areas.
func declared(kind string) areas.Kind {
	kinds := areas.Kinds()
	return kinds[slices.IndexFunc(kinds, func(k areas.Kind) bool { return k.Kind == kind })]
}

func translateCcRuntime(_ context.Context, request *plan.Request) (spec v1alpha1.RuntimeRolloutSpec, refusal string, err error) {
	var object ccruntime.CcRuntime
	if err := request.Decode(&object); err != nil {
		return spec, "", err
	}
	spec, fault := cctranslate.Rollout(&object)
	if fault != nil {
		refusal = fault.Error()
	}
	return spec, refusal, nil
}

func translateKataConfig(ctx context.Context, request *plan.Request) (spec v1alpha1.RuntimeRolloutSpec, refusal string, err error) {
	var object kataconfig.KataConfig
	if err := request.Decode(&object); err != nil {
		return spec, "", err
	}
	spec, err = impatiently(ctx, request.API, func(ctx context.Context, api *kit.API) (v1alpha1.RuntimeRolloutSpec, error) {
		return facts.Preview(ctx, api, &object)
	})
	if obstacle, is := errors.AsType[*katatranslate.Obstacle](err); is && obstacle.Outcome.State == kit.StateStalled {
		return spec, obstacle.Outcome.Message, nil
	}
	return spec, "", err
}
