package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/services/runtime-rollout/internal/plan"
)

// turnedAwayError is the API server's refusal of a node pod, as by Pod Security or a quota.
type turnedAwayError struct{ error }

func (e turnedAwayError) Unwrap() error { return e.error }

// nodePodOf keeps what is known of a pod that deletePod has just deleted, of which the cache is given only the identity.
func (c *controller) nodePodOf(pod *corev1.Pod) (nodePod, bool) {
	read := nodepod.Read(pod)
	if known, found := c.pods.Get(pod.Namespace, pod.Name); found && known.version == pod.ResourceVersion && read.Terminating {
		*read = *known.Pod
		read.Terminating = true
	}
	return nodePod{read, pod.UID, pod.ResourceVersion}, true
}

func (c *controller) endPods(ctx context.Context, in *plan.Input, change plan.Change) error {
	for _, pod := range change.Delete {
		if err := c.deletePod(ctx, pod, c.podAPI.Delete); err != nil {
			return err
		}
	}
	for _, pod := range change.Limit {
		// Unlike a deletion, a deadline stops the pod and keeps its logs.
		deadline := map[string]any{"spec": map[string]any{"activeDeadlineSeconds": int64(in.Rollout.Spec.Strategy.NodeTimeout.Seconds())}}
		if _, err := c.podAPI.Patch(ctx, c.settings.Namespace, pod.Name, deadline); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("stop pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

func (c *controller) startPod(ctx context.Context, in *plan.Input, change plan.Change) error {
	_, err := c.podAPI.Create(ctx, c.podFor(in, change))
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	err = podError(err)
	if errors.As(err, new(turnedAwayError)) && change.Start.Fresh {
		// The node is released, so that it needs no uninstall, whose pod would be turned away too.
		record := *change.Patch.Record
		record.Work = nil
		return cmp.Or(c.patchNode(ctx, in.Rollout.Name, change.Node, &plan.NodePatch{Record: plan.Stored(&record)}), err)
	}
	return err
}

func (c *controller) podFor(in *plan.Input, change plan.Change) *corev1.Pod {
	return c.settings.Build(nodepod.Request{
		Rollout: in.Rollout, Attempt: in.Attempt, Runtime: in.Revisions[change.Start.Work.Revision], Node: change.Node, Start: change.Start,
	})
}

func podError(err error) error {
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("create a node pod: %w", err)
	}
	return turnedAwayError{err}
}

// deleteStrandedPods removes the pods that no kubelet will see off: those of nodes that have
// vanished, and those of silent nodes that are all that holds a deletion up.
func (c *controller) deleteStrandedPods(ctx context.Context, in *plan.Input) error {
	rollout, deleting := in.Rollout.Name, in.Rollout.DeletionTimestamp != nil
	for name, pods := range in.Pods {
		node, exists := c.nodes.Get("", name)
		abandoned := exists && deleting && node.Ready != corev1.ConditionTrue && node.Record(rollout) == nil
		for _, pod := range pods {
			if exists && (!abandoned || pod.Rollout != rollout) {
				continue
			}
			if err := c.deletePod(ctx, pod, c.podAPI.DeleteNow); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *controller) deletePod(ctx context.Context, pod *plan.Pod, how func(context.Context, *corev1.Pod) error) error {
	cached, exists := c.pods.Get(c.settings.Namespace, pod.Name)
	if !exists {
		return nil
	}
	identity := metav1.ObjectMeta{Namespace: c.settings.Namespace, Name: pod.Name, UID: cached.uid, ResourceVersion: cached.version}
	if err := how(ctx, &corev1.Pod{ObjectMeta: identity}); err != nil {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}
