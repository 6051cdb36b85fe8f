package machineconfig

import (
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// earlier stands for the revision of a node that has the runtime, with settings that fit none that is known.
const earlier = "earlier"

// Cluster is the MCO's side of what the planner knows.
type Cluster struct {
	// Nodes are sorted by name.
	Nodes   []Node
	Pools   map[string]*mcfgv1.MachineConfigPool
	Configs map[string]Config
	// Logging is the rollout's ContainerRuntimeConfig, if it exists.
	Logging *mcfgv1.ContainerRuntimeConfig
}

// Plan is the next move of one rollout.
type Plan struct {
	Changes []plan.Change
	// Status, but for its conditions, and Outcome hold once the changes are made.
	Status  v1alpha1.RuntimeRolloutStatus
	Outcome kit.Outcome
	// Needed are the revisions that some node has.
	Needed map[string]bool

	// Withdraw says that a deleted rollout's objects may go, and Vacated that no node has its runtime.
	Withdraw, Vacated bool
}

type planner struct {
	*plan.Input
	cluster  Cluster
	spec     *v1alpha1.MachineConfig
	handlers []string
	deleting bool
	// pool is nil until it exists, and rendered says that it leads to the target.
	pool     *mcfgv1.MachineConfigPool
	rendered bool
	// rivals select the nodes of the pools that a node can't be in together with ours.
	rivals map[string]labels.Selector
	// revisions caches revisionIn.
	revisions map[string]string

	Plan
	byRevision map[string]int32
	// inUse says that a node that should lose the runtime has a sandbox, or could still get one.
	inUse bool
	// blocker is a node of the pool that is unavailable for reasons of its own.
	blocker string
}

// Next plans the next move. The same input gives the same plan.
func Next(in *plan.Input, cluster Cluster) Plan {
	target := in.Revisions[in.Target]
	p := &planner{
		Input: in, cluster: cluster, spec: target.MachineConfig, handlers: target.HandlerNames(),
		deleting: in.Rollout.DeletionTimestamp != nil, pool: cluster.Pools[target.MachineConfig.Pool],
		rivals: map[string]labels.Selector{}, revisions: map[string]string{}, byRevision: map[string]int32{},
	}
	p.Status = v1alpha1.RuntimeRolloutStatus{Revision: in.Target, LastGoodRevision: in.Rollout.Status.LastGoodRevision, Attempt: in.Attempt}
	p.rendered = p.pool != nil && p.revisionIn(p.pool.Spec.Configuration.Name) == in.Target
	for name, pool := range cluster.Pools {
		if selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector); err == nil && !selector.Empty() && name != p.spec.Pool && name != v1alpha1.WorkerPool {
			p.rivals[name] = selector
		}
	}

	for _, n := range cluster.Nodes {
		p.planNode(n)
	}

	p.Needed = map[string]bool{}
	for _, revision := range slices.Sorted(maps.Keys(p.byRevision)) {
		count := v1alpha1.RevisionCount{Revision: revision, Nodes: p.byRevision[revision]}
		if runtime := in.Revisions[revision]; runtime != nil {
			count.Image = runtime.MachineConfig.OSImageURL
		}
		p.Status.Revisions, p.Needed[revision] = append(p.Status.Revisions, count), true
	}
	counts := p.Status.Nodes
	if counts.Updated > 0 && counts.Updated+counts.Skipped == counts.Selected {
		p.Status.LastGoodRevision = in.Target
	}
	if p.deleting {
		p.Vacated = counts.Removing+counts.Failed == 0 && len(p.Changes) == 0
		// A pool takes its rendered configs with it, so the MCO must have let go of every node.
		p.Withdraw = p.onMaster() && !p.inUse || p.Vacated && (p.pool == nil || p.pool.Status.MachineCount == 0)
	}
	p.Outcome = p.outcome()
	return p.Plan
}

func (p *planner) onMaster() bool { return p.spec.Pool == v1alpha1.MasterPool }

// frozen says that no node may join or leave the pool.
func (p *planner) frozen() bool {
	return !p.deleting && (p.Rollout.Spec.Strategy.Paused || p.Refused)
}

// revisionIn says which revision a rendered config installs. It is empty for none, and for another pool's config.
func (p *planner) revisionIn(name string) string {
	revision, known := p.revisions[name]
	if known {
		return revision
	}
	if config, exists := p.cluster.Configs[name]; exists && renderedFor(name, p.spec.Pool) {
		// Several may fit, as when they differ only in their handlers. The target goes first.
		for _, id := range append([]string{p.Target}, slices.Sorted(maps.Keys(p.Revisions))...) {
			if spec := p.Revisions[id].MachineConfig; config.holds(spec) {
				if revision = earlier; p.logsAsAsked(config, spec.Logging) && !p.hasLeftovers(config, spec) {
					revision = id
					break
				}
			}
		}
	}
	p.revisions[name] = revision
	return revision
}

// logsAsAsked leaves the level to others until the rollout has asked for one.
func (p *planner) logsAsAsked(config Config, logging *v1alpha1.Logging) bool {
	return logging == nil || logging.Level == config.LogLevel || logging.Level == v1alpha1.DefaultLogLevel && p.cluster.Logging == nil
}

// hasLeftovers says that a rendered config has an extension or a kernel argument that only another revision asks for.
func (p *planner) hasLeftovers(config Config, spec *v1alpha1.MachineConfig) bool {
	var dropped []string
	for _, other := range p.Revisions {
		dropped = slices.Concat(dropped, other.MachineConfig.Extensions, other.MachineConfig.KernelArguments)
	}
	asked := slices.Concat(spec.Extensions, spec.KernelArguments)
	for name, source := range p.cluster.Configs {
		if name != spec.Name && !strings.HasPrefix(name, "rendered-") {
			asked = slices.Concat(asked, source.Extensions, source.KernelArguments)
		}
	}
	return slices.ContainsFunc(slices.Concat(config.Extensions, config.KernelArguments), func(item string) bool {
		return slices.Contains(dropped, item) && !slices.Contains(asked, item)
	})
}

// stillHas says that a node that should lose the runtime has it, or is on its way to it.
func (p *planner) stillHas(n Node) bool {
	if !p.onMaster() {
		return renderedFor(n.Current, p.spec.Pool) || renderedFor(n.Desired, p.spec.Pool)
	}
	if p.pool == nil || !p.member(n) {
		return false
	}
	_, exists := p.cluster.Configs[p.spec.Name]
	// Another MachineConfig may bring the same extension, so a node at the pool's target is through in any case.
	behind := n.Current != p.pool.Spec.Configuration.Name || n.moving()
	return exists || renders(p.pool, p.spec.Name) || behind && p.revisionIn(n.Current)+p.revisionIn(n.Desired) != ""
}

// renders says whether the pool's target was made with the MachineConfig.
func renders(pool *mcfgv1.MachineConfigPool, config string) bool {
	return slices.ContainsFunc(pool.Spec.Configuration.Source, func(source corev1.ObjectReference) bool { return source.Name == config })
}
