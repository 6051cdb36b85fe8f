package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

// nodeOf keeps the runtime's last known version while it is down, so that a restart doesn't look like an upgrade.
func (c *controller) nodeOf(node *corev1.Node) (*plan.Node, bool) {
	if info := &node.Status.NodeInfo; plan.RuntimeIsDown(info.ContainerRuntimeVersion) {
		if known, found := c.nodes.Get("", node.Name); found {
			info.ContainerRuntimeVersion = known.Runtime
		}
	}
	return plan.NodeOf(node), true
}

func (c *controller) patchNode(ctx context.Context, rollout string, node *plan.Node, patch *plan.NodePatch) error {
	var record *string
	if patch.Record != nil {
		text, err := json.Marshal(patch.Record)
		if err != nil {
			return err
		}
		record = ptr.To(string(text))
	}
	metadata := map[string]any{"uid": node.UID, "annotations": map[string]*string{v1alpha1.RecordAnnotationPrefix + rollout: record}}
	if patch.Labels != nil {
		metadata["labels"] = patch.Labels
	}
	body := map[string]any{"metadata": metadata}
	if patch.Taints != nil || patch.Unschedulable != nil {
		// Others write these fields too, so the patch holds only for the Node that was planned with.
		cached, version, _ := c.nodes.GetVersioned("", node.Name)
		if cached == nil || cached.Unschedulable != node.Unschedulable || !slices.EqualFunc(cached.Taints, node.Taints, sameTaint) {
			return apierrors.NewConflict(corev1.Resource("nodes"), node.Name, errors.New("it changed while the plan was made"))
		}
		metadata["resourceVersion"] = version
		body["spec"] = struct {
			Taints        *[]corev1.Taint `json:"taints,omitempty"`
			Unschedulable *bool           `json:"unschedulable,omitempty"`
		}{patch.Taints, patch.Unschedulable}
	}
	_, err := c.nodeAPI.Patch(ctx, "", node.Name, body)
	return err
}

func sameTaint(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
