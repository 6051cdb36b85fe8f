package apply

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// rollout is how a workload is doing.
type rollout struct {
	owner string
	uid   types.UID
	// observed is the generation that the rest describes.
	observed int64
	// running says that enough pods serve, of any revision. complete says that all do, of the current one.
	running, complete bool
	// stuck is the cause, if the workload has stopped making progress.
	stuck string
}

func (a *Applier) watchWorkloads() {
	a.workloads = map[string]*kit.Cache[rollout]{
		"Deployment": watchRollouts(a, "deployments", deploymentRollout),
		"DaemonSet": watchRollouts(a, "daemonsets", func(d *appsv1.DaemonSet) rollout {
			s := d.Status
			updated := s.UpdatedNumberScheduled == s.DesiredNumberScheduled || d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
			return rollout{
				observed: s.ObservedGeneration, running: s.NumberAvailable >= min(s.DesiredNumberScheduled, 1),
				complete: updated && s.NumberAvailable == s.DesiredNumberScheduled,
			}
		}),
		"StatefulSet": watchRollouts(a, "statefulsets", func(set *appsv1.StatefulSet) rollout {
			s, wanted := set.Status, ptr.Deref(set.Spec.Replicas, 1)
			updated := s.UpdatedReplicas == wanted || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
			return rollout{observed: s.ObservedGeneration, running: s.AvailableReplicas >= min(wanted, 1), complete: updated && s.AvailableReplicas == wanted}
		}),
	}
}

func deploymentRollout(d *appsv1.Deployment) rollout {
	s, wanted := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	state := rollout{
		observed: s.ObservedGeneration, running: s.AvailableReplicas >= min(wanted, 1),
		complete: s.UpdatedReplicas == wanted && s.Replicas == wanted && s.AvailableReplicas == wanted,
	}
	for _, condition := range s.Conditions {
		if condition.Type == appsv1.DeploymentProgressing && condition.Status == corev1.ConditionFalse {
			state.stuck = condition.Message
		}
	}
	return state
}

func watchRollouts[T kit.Object](a *Applier, resource string, view func(T) rollout) *kit.Cache[rollout] {
	cache := kit.WatchAs(a.service, kit.NewClient[T](a.service.API, resource), kit.Filter{Labels: a.service.Mine()}, func(workload T) (rollout, bool) {
		state := view(workload)
		state.owner, state.uid = workload.GetAnnotations()[providers.OwnerAnnotation], workload.GetUID()
		return state, state.owner != ""
	})
	cache.OnChange(func(change kit.Change[rollout]) { a.wake(change.New.owner) })
	return cache
}

// OnRunning calls the handler when a workload starts or stops to serve.
func (a *Applier) OnRunning(handler func(owner string)) {
	for _, cache := range a.workloads {
		cache.OnChange(func(change kit.Change[rollout]) {
			if change.Old.running != change.New.running {
				handler(cmp.Or(change.New.owner, change.Old.owner))
			}
		})
	}
}

// Running says whether each workload of an inventory serves. One that an unfinished upgrade has yet to create doesn't count.
func (a *Applier) Running(inventory []providers.Component) bool {
	listed, serving := false, false
	for _, component := range inventory {
		if !render.IsWorkload(kindNameOf(component).GroupKind()) {
			continue
		}
		state, found := a.workloads[component.Kind].Get(component.Namespace, component.Name)
		if found && !state.running {
			return false
		}
		listed, serving = true, serving || found
	}
	return len(inventory) > 0 && (serving || !listed)
}

// RolledOut returns nil once every workload of an applied set runs as it was last written, and else what to wait for.
func (a *Applier) RolledOut(set *Set) *problem.Error {
	var waiting *problem.Error
	for _, object := range set.objects {
		if !render.IsWorkload(render.KindOf(object.Unstructured)) {
			continue
		}
		state, _ := a.workloads[object.GetKind()].Get(object.GetNamespace(), object.GetName())
		current := state.uid == object.live.UID && state.observed >= object.live.Generation
		switch {
		case current && state.complete:
		case current && state.stuck != "":
			return problem.Stalled(providers.ReasonRolloutStuck, "%s doesn't become ready: %s", object.component(), strings.TrimSuffix(state.stuck, "."))
		case waiting != nil:
		case state.running && state.uid == object.live.UID:
			waiting = problem.Waiting(providers.ReasonRollingOut, "%s is rolling out", object.component())
		default:
			waiting = problem.Waiting(providers.ReasonReplicasUnavailable, "%s has no available pod", object.component())
		}
	}
	return waiting
}
