package rollout

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// evictionInterval is kubectl drain's. No watch tells when an eviction would be allowed.
const evictionInterval = 5 * time.Second

// drains watches the pods of the nodes that are being drained, and of no others.
type drains struct {
	service *kit.Service
	pods    *kit.Client[*corev1.Pod]
	wake    func()

	mu     sync.Mutex
	byNode map[string]*drain
}

type drain struct {
	rollout   string
	occupants *kit.Cache[plan.Occupant]
	evictions map[types.UID]eviction
}

type eviction struct {
	at      time.Time
	refusal string
}

func newDrains(service *kit.Service, pods *kit.Client[*corev1.Pod], wake func()) *drains {
	return &drains{service: service, pods: pods, wake: wake, byNode: map[string]*drain{}}
}

// keep watches exactly these nodes for the rollout.
func (d *drains) keep(rollout string, nodes []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.byNode, func(node string, drain *drain) bool {
		over := drain.rollout == rollout && !slices.Contains(nodes, node)
		if over {
			drain.occupants.Stop()
		}
		return over
	})
	for _, node := range nodes {
		if d.byNode[node] == nil {
			filter := kit.Filter{Fields: fields.AndSelectors(livePods, fields.OneTermEqualSelector("spec.nodeName", node))}
			d.byNode[node] = &drain{rollout, kit.WatchAs(d.service, d.pods, filter, occupantOf), map[types.UID]eviction{}}
			d.byNode[node].occupants.Notify(d.wake)
		}
	}
}

// occupantOf leaves out the pods that belong to the node, as kubectl drain does. It also leaves out
// this controller, which may have nowhere else to run, and could then never uncordon the node.
func occupantOf(pod *corev1.Pod) (plan.Occupant, bool) {
	owner := metav1.GetControllerOf(pod)
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	stays := static || pod.Labels[v1alpha1.ServiceLabel] == Service ||
		owner != nil && (owner.Kind == "DaemonSet" || owner.APIVersion == v1alpha1.GroupVersion.String())
	return plan.Occupant{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Terminating: pod.DeletionTimestamp != nil, Unmanaged: owner == nil,
		HasEmptyDir: slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.EmptyDir != nil }),
	}, !stays
}

func (d *drains) occupants(node string) (occupants []plan.Occupant, known bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	drain := d.byNode[node]
	if drain == nil || !drain.occupants.Synced() {
		return nil, false
	}
	occupants = drain.occupants.List()
	for i := range occupants {
		occupants[i].Refusal = drain.evictions[occupants[i].UID].refusal
	}
	return occupants, true
}

// evict asks for the pod's eviction, unless it has just done so. A refusal is no error: it shows in status.
func (d *drains) evict(ctx context.Context, node string, pod plan.Occupant) {
	d.mu.Lock()
	drain := d.byNode[node]
	due := drain != nil && time.Since(drain.evictions[pod.UID].at) >= evictionInterval
	d.mu.Unlock()
	if !due {
		return
	}

	result := eviction{at: time.Now()}
	err := d.pods.Post(ctx, pod.Namespace, pod.Name, "eviction", &policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
	if cause, budget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); budget {
		result.refusal = cause.Message
	} else if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		result.refusal = err.Error()
	}

	d.mu.Lock()
	news := drain.evictions[pod.UID].refusal != result.refusal
	drain.evictions[pod.UID] = result
	d.mu.Unlock()
	if news {
		d.wake()
	}
}
