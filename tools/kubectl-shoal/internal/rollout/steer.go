package rollout

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/tools/kubectl-shoal/internal/engine"
)

// uptake is how long a command waits for the controller to see its change, so that a status that follows is about it.
const uptake = 10 * time.Second

type fields = map[string]any

func pause(ctx context.Context, t *target) (result, error) {
	if t.rollout.DeletionTimestamp != nil {
		return result{}, fmt.Errorf("%s is being deleted, which a pause doesn't stop", t)
	}
	changed, err := t.setPaused(ctx, true)
	if !changed {
		return result{Message: "is already paused"}, err
	}
	return result{Changed: true, Message: "is paused; nodes in progress finish"}, err
}

func resume(ctx context.Context, t *target) (result, error) {
	changed, err := t.setPaused(ctx, false)
	done := result{Changed: changed, Message: "is resumed"}
	if !changed {
		done.Message = "is not paused"
	}
	if t.rollout.Status.Halt != "" {
		done.Note = "It is halted; to go on: kubectl shoal rollout retry " + t.rollout.Name
	}
	return done, err
}

func (t *target) setPaused(ctx context.Context, paused bool) (changed bool, err error) {
	live, err := t.client().Fetch(ctx, "", t.name)
	if err != nil {
		return false, err
	}
	if was, _, _ := unstructured.NestedBool(live.Object, "spec", "strategy", "paused"); was == paused {
		return false, nil
	}
	// Removing the field leaves no claim on it, which a later server-side apply would conflict with.
	var value any
	if paused {
		value = true
	}
	_, err = t.client().Patch(ctx, "", t.name, fields{"spec": fields{"strategy": fields{"paused": value}}})
	return err == nil, err
}

func retry(ctx context.Context, t *target) (result, error) {
	annotations := fields{v1alpha1.RetryAnnotation: time.Now().UTC().Format(time.RFC3339Nano)}
	if _, err := t.client().Patch(ctx, "", t.name, fields{"metadata": fields{"annotations": annotations}}); err != nil {
		return result{}, err
	}
	done := result{Changed: true, Message: "will try its failed and skipped nodes again"}
	// An annotation changes no generation, so nothing else would tell the old halt from a new one.
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, uptake, false, func(ctx context.Context) (bool, error) {
		now, err := engine.Rollouts(t.api).Fetch(ctx, "", t.rollout.Name)
		return now.Status.Attempt != t.rollout.Status.Attempt, err
	}) != nil {
		done.Note = "No new attempt has begun yet; see kubectl shoal status"
	} else if t.rollout.Spec.Strategy.Paused {
		done.Note = "It is paused; to go on: kubectl shoal rollout resume " + t.rollout.Name
	}
	return done, nil
}
