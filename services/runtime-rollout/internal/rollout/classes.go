package rollout

import (
	"context"
	"slices"

	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// desiredClasses have no owner reference: the garbage collector would take them from live pods.
func desiredClasses(rollout *v1alpha1.RuntimeRollout) []*nodev1.RuntimeClass {
	var classes []*nodev1.RuntimeClass
	add := func(name, handler string) *nodev1.RuntimeClass {
		class := &nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.RolloutLabel: rollout.Name}},
			Handler:    handler,
		}
		classes = append(classes, class)
		return class
	}
	for _, spec := range rollout.Spec.RuntimeClasses {
		class := add(spec.Name, spec.Handler)
		class.Scheduling = &nodev1.Scheduling{
			NodeSelector: labels.Merge(spec.NodeSelector, labels.Set{v1alpha1.HandlerLabel(spec.Handler): "true"}),
			Tolerations:  spec.Tolerations,
		}
		if len(spec.Overhead) > 0 {
			class.Overhead = &nodev1.Overhead{PodFixed: spec.Overhead}
		}
	}
	if rollout.Spec.Strategy.Verification != nil {
		for _, handler := range rollout.Spec.HandlerNames() {
			add(nodepod.VerificationClass(handler), handler)
		}
	}
	return classes
}

// applyClasses comes before any node is ready, since an autoscaler needs the classes to scale from zero.
func (c *controller) applyClasses(ctx context.Context, rollout *v1alpha1.RuntimeRollout) (refusal *kit.Outcome, err error) {
	for _, desired := range desiredClasses(rollout) {
		err := c.applyClass(ctx, desired)
		if apierrors.IsInvalid(err) {
			return ptr.To(kit.Stalled("InvalidSpec", "spec.runtimeClasses: %v", err)), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (c *controller) applyClass(ctx context.Context, desired *nodev1.RuntimeClass) error {
	if live, exists := c.classes.Get("", desired.Name); exists && live.Handler != desired.Handler {
		// A class's handler can't change. The old class goes only if the new one is valid.
		if err := c.classes.CheckCreate(ctx, desired); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
		if err := c.classes.Delete(ctx, live); err != nil {
			return err
		}
	}
	_, err := c.classes.Adopt(ctx, desired)
	return err
}

// pruneClasses deletes the rollout's other classes, and names the live pods that keep it from doing so.
func (c *controller) pruneClasses(ctx context.Context, rollout string, keep []*nodev1.RuntimeClass) (users []string, err error) {
	for _, live := range c.classes.List() {
		kept := slices.ContainsFunc(keep, func(class *nodev1.RuntimeClass) bool { return class.Name == live.Name })
		if kept || live.Labels[v1alpha1.RolloutLabel] != rollout {
			continue
		}
		if own := c.usersOf(live.Name); len(own) > 0 {
			users = append(users, own...)
		} else if err := c.classes.Delete(ctx, live); err != nil {
			return nil, err
		}
	}
	return users, nil
}
