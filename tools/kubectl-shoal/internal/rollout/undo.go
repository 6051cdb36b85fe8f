package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"shoal.dev/services/runtime-rollout/preview"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/engine"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

func (t *target) undo(ctx context.Context, toRevision string) (result, error) {
	if t.rollout.DeletionTimestamp != nil {
		return result{}, fmt.Errorf("%s is being deleted, which can't be undone", t)
	}
	namespace, err := engine.NodeNamespace(ctx, t.api)
	if err != nil {
		return result{}, err
	}
	earlier, err := impatiently(ctx, t.api, func(ctx context.Context, api *kit.API) ([]preview.Revision, error) {
		return preview.Earlier(ctx, api, namespace, t.rollout)
	})
	if err != nil {
		return result{}, err
	}
	chosen, err := choose(earlier, toRevision)
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", t, err)
	}
	if t.owner != nil {
		return result{}, fmt.Errorf("this rollout's runtime follows from %s; to go back to %s, restore its %s: kubectl edit %s %s",
			t, describe(chosen), t.owner.runtimeFields, strings.ToLower(t.kind.Kind), t.name)
	}

	patch, err := restoring(&t.rollout.Spec, chosen.Runtime)
	if err != nil {
		return result{}, fmt.Errorf("%s can't go back to %s: %w", t, describe(chosen), err)
	}
	if _, err := t.client().Patch(ctx, "", t.name, fields{"spec": patch}); err != nil {
		return result{}, err
	}
	done := result{Changed: true, Revision: chosen.ID, Message: "goes back to " + describe(chosen), Note: "Change your manifest too, or its next apply reverses this."}
	switch good := t.rollout.Status.LastGoodRevision; {
	case t.rollout.Spec.Strategy.Paused:
		done.Note += " The rollout stays paused."
	case good != chosen.ID && slices.ContainsFunc(earlier, func(r preview.Revision) bool { return r.ID == good }):
		done.Note += " The last revision to reach every node was another: --to-revision=" + good
	}
	return done, nil
}

func choose(earlier []preview.Revision, id string) (preview.Revision, error) {
	var known []string
	for _, revision := range earlier {
		if id == "" || strings.EqualFold(revision.ID, id) {
			return revision, nil
		}
		known = append(known, describe(revision))
	}
	if len(known) == 0 {
		return preview.Revision{}, errors.New("there is no earlier revision")
	}
	return preview.Revision{}, fmt.Errorf("%q is not an earlier revision; there are: %s", id, strings.Join(known, ", "))
}

func describe(revision preview.Revision) string {
	if payload := revision.Runtime.Payload; payload != nil {
		return terminal.OneLine(fmt.Sprintf("revision %s (%s)", revision.ID, payload.Image))
	}
	return "revision " + revision.ID
}

// restoring is the merge patch that gives the spec an earlier runtime. A revision has no pull settings, so those stay.
func restoring(spec *v1alpha1.RuntimeRolloutSpec, earlier *v1alpha1.Runtime) (json.RawMessage, error) {
	for _, class := range spec.RuntimeClasses {
		if !slices.Contains(earlier.HandlerNames(), class.Handler) {
			return nil, fmt.Errorf("it lacks the handler %s, which the class %s uses; change spec.runtimeClasses first", class.Handler, class.Name)
		}
	}
	earlier = earlier.DeepCopy()
	if now := spec.Payload; now != nil && earlier.Payload != nil {
		earlier.Payload.PullPolicy, earlier.Payload.PullSecrets = now.PullPolicy, now.PullSecrets
	}
	current, err := json.Marshal(spec.Runtime)
	if err != nil {
		return nil, err
	}
	wanted, err := json.Marshal(earlier)
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch(current, wanted, current)
}
