// Package rollout is the RuntimeRollout controller. It feeds the planner from caches, and carries its plans out.
package rollout

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/services/runtime-rollout/internal/machineconfig"
	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/services/runtime-rollout/internal/revision"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Service is the name of the command and of its chart.
const Service = "runtime-rollout"

type controller struct {
	service  *kit.Service
	settings nodepod.Settings

	rollouts  *kit.Store[*v1alpha1.RuntimeRollout]
	classes   *kit.Store[*nodev1.RuntimeClass]
	history   *revision.History
	nodeAPI   *kit.Client[*corev1.Node]
	nodes     *kit.Cache[*plan.Node]
	podAPI    *kit.Client[*corev1.Pod]
	pods      *kit.Cache[nodePod]
	sandboxes *kit.Cache[sandbox]
	drains    *drains
	// machineConfigs starts its watches when it is first called, so that other clusters don't pay for them.
	machineConfigs func() *machineconfig.Installer

	// memories belong to the one worker.
	memories map[types.UID]*memory
	// awaitsSandboxes spares settled rollouts a sync each time that a sandbox comes or goes.
	awaitsSandboxes atomic.Bool
}

// memory is what a rollout may forget in a restart, at the cost of a slower start.
type memory struct {
	removed int
	// turnedAway says that the API server has refused one of its pods.
	turnedAway bool
	settled    bool
}

// nodePod is a pod for the planner, and enough of its metadata to delete it.
type nodePod struct {
	*plan.Pod
	uid     types.UID
	version string
}

// SetUp declares the watches and the sync.
func SetUp(service *kit.Service, settings nodepod.Settings) error {
	if settings.AgentImage == "" {
		return errors.New("--agent-image is required")
	}
	c := newController(service, settings)
	c.pods = kit.WatchAs(service, c.podAPI, kit.Filter{Namespace: settings.Namespace, Labels: kit.HasLabel(v1alpha1.RolloutLabel)}, c.nodePodOf)

	// With one worker, a rollout sees all that the others have claimed: nodes, classes and handlers.
	loop := kit.Reconcile(service, kit.Reconciler[*v1alpha1.RuntimeRollout]{Objects: c.rollouts, Sync: c.sync, StatusInterval: time.Second})
	c.drains = newDrains(service, c.podAPI, loop.WakeAll)
	c.machineConfigs = sync.OnceValue(func() *machineconfig.Installer { return machineconfig.Watch(service, c.nodeAPI, loop.WakeAll) })
	loop.WakeAllOn(c.nodes, c.pods, c.classes, c.history)
	c.rollouts.OnChange(func(change kit.Change[*v1alpha1.RuntimeRollout]) {
		if change.Old == nil || change.New == nil || change.Old.Generation != change.New.Generation {
			loop.WakeAll()
		}
	})
	c.sandboxes.Notify(func() {
		if c.awaitsSandboxes.Load() {
			loop.WakeAll()
		}
	})
	return nil
}

// newController has the caches that a preview needs too.
func newController(service *kit.Service, settings nodepod.Settings) *controller {
	c := &controller{
		service: service, settings: settings, memories: map[types.UID]*memory{},
		rollouts: kit.Watch[*v1alpha1.RuntimeRollout](service, "runtimerollouts", kit.Filter{}),
		classes:  kit.Watch[*nodev1.RuntimeClass](service, "runtimeclasses", kit.Filter{}),
		history:  revision.Watch(service, settings.Namespace),
		nodeAPI:  kit.NewClient[*corev1.Node](service.API, "nodes"),
		podAPI:   kit.NewClient[*corev1.Pod](service.API, "pods"),
	}
	c.nodes = kit.WatchAs(service, c.nodeAPI, kit.Filter{}, c.nodeOf)
	c.sandboxes = kit.WatchAs(service, c.podAPI, kit.Filter{Fields: livePods, Sparse: true}, c.sandboxOf)
	return c
}

// remember returns the rollout's memory, and drops that of rollouts that are gone.
func (c *controller) remember(rollout *v1alpha1.RuntimeRollout) *memory {
	kept := map[types.UID]*memory{rollout.UID: {}}
	for _, live := range c.rollouts.List() {
		if known := c.memories[live.UID]; known != nil {
			kept[live.UID] = known
		}
	}
	c.memories = kept
	return kept[rollout.UID]
}

func (c *controller) noteSettled(memory *memory, settled bool) {
	memory.settled = settled
	for _, other := range c.memories {
		settled = settled && other.settled
	}
	c.awaitsSandboxes.Store(!settled)
}
