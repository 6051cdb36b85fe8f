package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"shoal.dev/services/runtime-rollout/internal/machineconfig"
	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/services/runtime-rollout/internal/revision"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Preview is what the controller would make of a rollout.
type Preview struct {
	// Refusal is why the spec would be refused. Nothing else is then set.
	Refusal  string
	Revision string
	plan.Outlook
	// These name RuntimeClasses.
	Created, Changed, Deleted []string
}

// PreviewOf fills the controller's caches, and asks its checks and its planner about a rollout that need not be stored.
func PreviewOf(ctx context.Context, service *kit.Service, nodeNamespace string, rollout *v1alpha1.RuntimeRollout) (Preview, error) {
	c := newController(service, nodepod.Settings{Namespace: nodeNamespace})
	occupants := func(string) ([]plan.Occupant, bool) { return nil, true }
	if rollout.Spec.Strategy.Drain != nil {
		occupants = c.watchAllOccupants()
	}
	var installer *machineconfig.Installer
	if rollout.Spec.MachineConfig != nil {
		installer = machineconfig.Watch(service, c.nodeAPI, func() {})
	}
	if err := service.Start(ctx); err != nil {
		return Preview{}, err
	}
	if refusal := c.refuse(rollout); refusal != nil {
		return Preview{Refusal: refusal.Message}, nil
	}
	preview := c.previewClasses(ctx, rollout)
	if preview.Refusal != "" {
		return preview, nil
	}

	in := c.previewInput(rollout)
	in.Occupants = occupants
	if preview.Revision = in.Target; installer != nil {
		return c.previewMachineConfig(preview, in, installer), nil
	}
	preview.Outlook = plan.Forecast(in)
	return preview, nil
}

// previewMachineConfig plans for one node at a time, and reads its fate from the status that results.
func (c *controller) previewMachineConfig(preview Preview, in *plan.Input, installer *machineconfig.Installer) Preview {
	if !installer.Served() {
		return Preview{Refusal: "spec.machineConfig: the cluster has no machine-config operator"}
	}
	cluster := installer.Observe(in.Rollout.Spec.MachineConfig)
	if refusal := machineconfig.Refuse(in.Rollout, in.Selector, cluster, func(other string) bool {
		_, exists := c.rollouts.Get("", other)
		return exists
	}); refusal != nil {
		return Preview{Refusal: refusal.Message}
	}
	for _, node := range cluster.Nodes {
		cluster.Nodes = []machineconfig.Node{node}
		status, fate := machineconfig.Next(in, cluster).Status, plan.Fate{Node: node.Name}
		if len(status.Revisions) > 0 {
			fate.Revision = status.Revisions[0].Revision
		}
		switch counts, held := status.Nodes, slices.Concat(status.SkippedNodes, status.FailedNodes); {
		case len(held) > 0:
			fate.Skip = held[0].Message
		case counts.Removing > 0:
			fate.Task = v1alpha1.TaskUninstall
			for _, sandbox := range in.Sandboxes(node.Name) {
				if slices.Contains(in.Rollout.Spec.HandlerNames(), sandbox.Handler) {
					fate.Awaited = append(fate.Awaited, sandbox.Name)
				}
			}
		case counts.Selected == 0:
			continue
		case counts.Updated == 0:
			fate.Task = v1alpha1.TaskInstall
		}
		fate.Drains, fate.Reboots = fate.Task != "", fate.Task != ""
		preview.Nodes = append(preview.Nodes, fate)
	}
	return preview
}

// previewInput takes the spec as accepted. It has no node pods, so no task in progress may seem to have timed out.
func (c *controller) previewInput(rollout *v1alpha1.RuntimeRollout) *plan.Input {
	target, now := revision.ID(&rollout.Spec.Runtime), time.Now()
	in := &plan.Input{
		Rollout: rollout, Selector: selectorOf(rollout), Attempt: attemptOf(rollout), Now: now, LastOutage: now,
		Target: target, Revisions: map[string]*v1alpha1.Runtime{target: &rollout.Spec.Runtime},
		Nodes: c.nodes.List(), Sandboxes: c.sandboxesByNode(), Others: peersOf(rollout, c.rollouts.List()),
	}
	history := c.history.Of(rollout.Name)
	if len(history) == 0 {
		in.First = target
	}
	for _, stored := range history {
		if in.Revisions[stored.ID] = stored.Runtime; stored.First {
			in.First = stored.ID
		}
	}
	return in
}

// Selection says which nodes one of the cluster's rollouts asks for.
func Selection(rollout *v1alpha1.RuntimeRollout, all []*v1alpha1.RuntimeRollout) func(*plan.Node) bool {
	return plan.Selection(&plan.Input{Rollout: rollout, Selector: selectorOf(rollout), Others: peersOf(rollout, all)})
}

func peersOf(rollout *v1alpha1.RuntimeRollout, all []*v1alpha1.RuntimeRollout) (peers []plan.Peer) {
	for _, other := range all {
		if other.Name != rollout.Name {
			peers = append(peers, plan.Peer{Name: other.Name, Selector: selectorOf(other), StartupTaints: other.Spec.StartupTaints})
		}
	}
	return peers
}

func (c *controller) watchAllOccupants() func(node string) ([]plan.Occupant, bool) {
	type placed struct {
		node string
		plan.Occupant
	}
	pods := kit.WatchAs(c.service, c.podAPI, kit.Filter{Fields: livePods}, func(pod *corev1.Pod) (placed, bool) {
		occupant, leaves := occupantOf(pod)
		return placed{pod.Spec.NodeName, occupant}, leaves
	})
	index := sync.OnceValue(func() map[string][]plan.Occupant {
		byNode := map[string][]plan.Occupant{}
		for _, pod := range pods.List() {
			byNode[pod.node] = append(byNode[pod.node], pod.Occupant)
		}
		return byNode
	})
	return func(node string) ([]plan.Occupant, bool) { return index()[node], true }
}

func (c *controller) previewClasses(ctx context.Context, rollout *v1alpha1.RuntimeRollout) (preview Preview) {
	wanted := map[string]bool{}
	for _, desired := range desiredClasses(rollout) {
		// A user who may not create classes goes without this check.
		if err := c.classes.CheckCreate(ctx, desired); apierrors.IsInvalid(err) {
			return Preview{Refusal: "spec.runtimeClasses: " + err.Error()}
		}
		wanted[desired.Name] = true
		if live, exists := c.classes.Get("", desired.Name); !exists {
			preview.Created = append(preview.Created, desired.Name)
		} else if !sameClass(live, desired) {
			preview.Changed = append(preview.Changed, desired.Name)
		}
	}
	for _, live := range c.classes.List() {
		if live.Labels[v1alpha1.RolloutLabel] == rollout.Name && !wanted[live.Name] {
			preview.Deleted = append(preview.Deleted, live.Name)
		}
	}
	return preview
}

func sameClass(a, b *nodev1.RuntimeClass) bool {
	return a.Handler == b.Handler && equality.Semantic.DeepEqual(a.Overhead, b.Overhead) && equality.Semantic.DeepEqual(a.Scheduling, b.Scheduling)
}
