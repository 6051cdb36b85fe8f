package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/cluster"
)

func (d *demo) undisturbed(ctx context.Context, before *corev1.Pod) error {
	now, err := cluster.Get[*corev1.Pod](ctx, d.cluster, cluster.KeyOf(before))
	if err == nil && (now.UID != before.UID || !cluster.IsReady(now) || now.Status.ContainerStatuses[0].RestartCount > 0) {
		return fmt.Errorf("the pod was replaced, restarted or stopped: %+v", now.Status)
	}
	return err
}

func (d *demo) failedNode(ctx context.Context) (string, error) {
	rollout, err := cluster.Get[*v1alpha1.RuntimeRollout](ctx, d.cluster, rolloutName)
	if err != nil {
		return "", err
	}
	if status := rollout.Status; status.Halt == "" || len(status.FailedNodes) != 1 {
		return "", fmt.Errorf("the rollout should have halted at one node, and its status is %+v", status)
	}
	return rollout.Status.FailedNodes[0].Name, nil
}

// nodesReady waits, since a kubelet reports a little after its runtime is back.
func (d *demo) nodesReady(ctx context.Context) error {
	for _, m := range d.original {
		if _, err := cluster.Wait(ctx, d.cluster, m.name, cluster.IsReady[*corev1.Node]); err != nil {
			return fmt.Errorf("%s is not Ready: %w", m.name, err)
		}
	}
	return nil
}

func (d *demo) nothingLeft(ctx context.Context) error {
	nodes, faults := cluster.List[*corev1.Node](ctx, d.cluster, "", "")
	for _, node := range nodes {
		for key := range labels.Merge(node.Labels, node.Annotations) {
			if strings.Contains(key, ".shoal.dev/") {
				faults = errors.Join(faults, fmt.Errorf("%s still has %s", node.Name, key))
			}
		}
	}
	return errors.Join(faults,
		none[*v1alpha1.RuntimeRollout](ctx, d.cluster, ""), none[*nodev1.RuntimeClass](ctx, d.cluster, ""),
		none[*corev1.Pod](ctx, d.cluster, v1alpha1.RolloutLabel), none[*appsv1.ControllerRevision](ctx, d.cluster, v1alpha1.RolloutLabel),
	)
}

func none[T cluster.Object](ctx context.Context, c *cluster.Cluster, selector string) error {
	objects, err := cluster.List[T](ctx, c, "", selector)
	if len(objects) > 0 {
		return fmt.Errorf("%T %s is left", objects[0], cluster.KeyOf(objects[0]))
	}
	return err
}
