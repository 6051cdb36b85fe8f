package simmco

import (
	"cmp"
	"context"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"shoal.dev/shared/api/v1alpha1"
)

// The values of the State annotation.
const (
	done     = "Done"
	working  = "Working"
	degraded = "Degraded"
)

type node struct {
	name   string
	labels labels.Set
	progress
}

type progress struct{ current, desired, state, reason string }

func nodeOf(n *metav1.PartialObjectMetadata) (node, bool) {
	a := n.Annotations
	return node{n.Name, n.Labels, progress{a[CurrentConfig], a[DesiredConfig], a[State], a[Reason]}}, true
}

// membersOf gives each node to one pool: master, or else its only custom pool, or else worker.
func membersOf(pools []*mcfgv1.MachineConfigPool, nodes []node) map[string][]node {
	selectors := map[string]labels.Selector{}
	for _, pool := range pools {
		if selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector); err == nil && !selector.Empty() {
			selectors[pool.Name] = selector
		}
	}
	members := map[string][]node{}
	for _, n := range nodes {
		var matches []string
		for name, selector := range selectors {
			if selector.Matches(n.labels) {
				matches = append(matches, name)
			}
		}
		if slices.Contains(matches, v1alpha1.MasterPool) {
			matches = []string{v1alpha1.MasterPool}
		} else if len(matches) > 1 {
			matches = slices.DeleteFunc(matches, func(name string) bool { return name == v1alpha1.WorkerPool })
		}
		if len(matches) == 1 {
			members[matches[0]] = append(members[matches[0]], n)
		}
	}
	return members
}

func (o *Operator) updatePools(ctx context.Context) error {
	pools := o.pools.List()
	members := membersOf(pools, o.nodes.List())
	for _, pool := range pools {
		if err := o.writeStatus(ctx, pool, members[pool.Name]); err != nil {
			return err
		}
		if pool.Spec.Configuration.Name == "" {
			continue
		}
		if err := o.updateNodes(ctx, pool, members[pool.Name]); err != nil {
			return err
		}
	}
	return nil
}

func (o *Operator) updateNodes(ctx context.Context, pool *mcfgv1.MachineConfigPool, nodes []node) error {
	target := pool.Spec.Configuration.Name
	budget, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(pool.Spec.MaxUnavailable, intstr.FromInt32(1)), len(nodes), false)
	if err != nil {
		return err
	}
	budget = max(budget, 1)
	for _, n := range nodes {
		// A node that fails at another config than the target may be sent on, and so isn't counted.
		if n.state == working || n.state == degraded && n.desired == target {
			budget--
		}
	}

	var group errgroup.Group
	group.SetLimit(16)
	for _, n := range nodes {
		next := n.progress
		switch due := n.desired != target && n.state != working && !pool.Spec.Paused; {
		case n.current == "":
			next = progress{target, target, done, ""}
		case due && o.options.Unpaced:
			if finished := o.finish(n.name, progress{n.current, target, working, ""}); finished.state != working {
				next = finished
			}
		case due && budget > 0:
			budget--
			next = progress{n.current, target, working, ""}
		case n.state != done:
			next = o.finish(n.name, n.progress)
		}
		if next != n.progress {
			group.Go(func() error { return o.annotate(ctx, n, next) })
		}
	}
	return group.Wait()
}

// finish is the node's own part: it reaches its desired config, unless it is held or faulty.
func (o *Operator) finish(name string, p progress) progress {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.held[name] || o.held[AllNodes]:
		return p
	case o.faults[name] != "" && p.desired != p.current:
		return progress{p.current, p.desired, degraded, o.faults[name]}
	}
	return progress{p.desired, p.desired, done, ""}
}

func (o *Operator) annotate(ctx context.Context, n node, next progress) error {
	_, err := o.nodeAPI.Patch(ctx, "", n.name, map[string]any{"metadata": map[string]any{
		"annotations": map[string]string{CurrentConfig: next.current, DesiredConfig: next.desired, State: next.state, Reason: next.reason},
	}})
	if err == nil && n.current != "" && n.current != next.current {
		o.locked(func() { o.reboots[n.name]++ })
	}
	return err
}

func (o *Operator) writeStatus(ctx context.Context, pool *mcfgv1.MachineConfigPool, nodes []node) error {
	next := pool.DeepCopy()
	status := &next.Status
	*status = mcfgv1.MachineConfigPoolStatus{ObservedGeneration: pool.Generation, Configuration: pool.Status.Configuration, MachineCount: int32(len(nodes))}
	var nodeFault string
	for _, n := range nodes {
		switch {
		case n.state == degraded:
			status.DegradedMachineCount++
			nodeFault = cmp.Or(nodeFault, n.name+": "+n.reason)
		case n.state == working:
			status.UnavailableMachineCount++
		case n.current != "" && n.current == pool.Spec.Configuration.Name:
			status.UpdatedMachineCount++
			status.ReadyMachineCount++
		}
	}
	updated := status.UpdatedMachineCount == status.MachineCount
	if updated {
		status.Configuration = pool.Spec.Configuration
	}
	set := func(kind mcfgv1.MachineConfigPoolConditionType, holds bool, message string) {
		condition := mcfgv1.MachineConfigPoolCondition{Type: kind, Status: corev1.ConditionFalse, Message: message, LastTransitionTime: pool.CreationTimestamp}
		if holds {
			condition.Status = corev1.ConditionTrue
		}
		status.Conditions = append(status.Conditions, condition)
	}
	_, _, renderFault := o.merge(pool)
	set(mcfgv1.MachineConfigPoolUpdated, updated, "")
	set(mcfgv1.MachineConfigPoolUpdating, !updated && !pool.Spec.Paused, "")
	set(mcfgv1.MachineConfigPoolNodeDegraded, nodeFault != "", nodeFault)
	set(mcfgv1.MachineConfigPoolRenderDegraded, renderFault != "", renderFault)
	set(mcfgv1.MachineConfigPoolDegraded, nodeFault+renderFault != "", "")
	if equality.Semantic.DeepEqual(pool.Status, next.Status) {
		return nil
	}
	_, err := o.pools.UpdateStatus(ctx, next)
	return err
}
