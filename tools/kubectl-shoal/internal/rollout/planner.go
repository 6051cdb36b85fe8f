package rollout

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"shoal.dev/services/runtime-rollout/preview"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/adapter"
	"shoal.dev/tools/kubectl-shoal/internal/engine"
	"shoal.dev/tools/kubectl-shoal/internal/plan"
)

const rolloutKind = "RuntimeRollout"

// Planners plan RuntimeRollouts and the kinds that own one.
func Planners() []plan.Planner {
	planners := []plan.Planner{{Kind: declared(rolloutKind).GroupVersionKind().GroupKind(), Plan: planRollout}}
	for _, o := range owners {
		planners = append(planners, plan.Planner{Kind: declared(o.kind).GroupVersionKind().GroupKind(), Plan: o.plan})
	}
	return planners
}

func planRollout(ctx context.Context, request *plan.Request) (plan.Prediction, error) {
	if request.Live != nil {
		if owner := request.Live.GetAnnotations()[v1alpha1.OwnerAnnotation]; owner != "" {
			return plan.Prediction{}, fmt.Errorf("it is made for %s, which would put its own spec back; plan a change to that", owner)
		}
	}
	return predict(ctx, request.API, request.Object)
}

func (o owner) plan(ctx context.Context, request *plan.Request) (plan.Prediction, error) {
	spec, refusal, err := o.translate(ctx, request)
	if refusal != "" || err != nil {
		return plan.Prediction{Refusal: refusal}, err
	}
	// The service is never started, so nothing is watched.
	service, err := kit.NewService(ctx, request.API, "")
	if err != nil {
		return plan.Prediction{}, err
	}
	desired := &v1alpha1.RuntimeRollout{Spec: spec}
	desired.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(rolloutKind))
	desired.Name = adapter.Watch(service, o.kind, declared(o.kind).Definition()).Name(request.Object)

	rollout, err := tryRollout(ctx, request.API, desired)
	switch {
	case apierrors.IsInvalid(err):
		return plan.Prediction{Refusal: err.Error()}, nil
	case apierrors.IsNotFound(err):
		return plan.Prediction{}, fmt.Errorf("the chart runtime-rollout is not installed: %w", err)
	case err != nil:
		return plan.Prediction{}, err
	}
	if retry, set := request.Object.GetAnnotations()[v1alpha1.RetryAnnotation]; set {
		rollout.SetAnnotations(map[string]string{v1alpha1.RetryAnnotation: retry})
	}
	return predict(ctx, request.API, rollout)
}

// tryRollout returns the rollout as it would be stored, with its defaults and its present status.
func tryRollout(ctx context.Context, api *kit.API, desired *v1alpha1.RuntimeRollout) (*unstructured.Unstructured, error) {
	client, err := dynamic.NewForConfigAndClient(api.Config, api.HTTP)
	if err != nil {
		return nil, err
	}
	rollouts, dryRun := client.Resource(v1alpha1.GroupVersion.WithResource(declared(rolloutKind).Resource)), []string{metav1.DryRunAll}
	patch, err := json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": desired.Spec}})
	if err != nil {
		return nil, err
	}
	tried, err := rollouts.Patch(ctx, desired.Name, types.JSONPatchType, patch, metav1.PatchOptions{DryRun: dryRun})
	if !apierrors.IsNotFound(err) {
		return tried, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
	if err != nil {
		return nil, err
	}
	return rollouts.Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{DryRun: dryRun})
}

func predict(ctx context.Context, api *kit.API, object *unstructured.Unstructured) (plan.Prediction, error) {
	// Through JSON, as the controller gets it: the revision is a hash of the result.
	text, err := object.MarshalJSON()
	if err != nil {
		return plan.Prediction{}, err
	}
	var rollout v1alpha1.RuntimeRollout
	if err := json.Unmarshal(text, &rollout); err != nil {
		return plan.Prediction{}, err
	}
	namespace, err := engine.NodeNamespace(ctx, api)
	if err != nil {
		return plan.Prediction{}, err
	}
	previewed, err := impatiently(ctx, api, func(ctx context.Context, api *kit.API) (preview.Preview, error) {
		return preview.Of(ctx, api, namespace, &rollout)
	})
	if err != nil || previewed.Refusal != "" {
		return plan.Prediction{Refusal: previewed.Refusal}, err
	}
	effects := effectsOf(&rollout, &previewed)
	return plan.Prediction{Changes: effects.any(), Details: effects}, nil
}
