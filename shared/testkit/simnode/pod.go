package simnode

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/simhost"
)

// podWorker takes one pod through its life. Each step compares the containers with the latest
// pod, acts, and reports; whatever may change the outcome only wakes it.
type podWorker struct {
	kubelet *Kubelet
	ctx     context.Context
	cancel  context.CancelFunc
	changed signal
	latest  atomic.Pointer[corev1.Pod]
	// dir is short, because paths of sockets beneath it are limited to 108 bytes.
	dir, ip string
	// isService spares a Shoal service's pod its node's troubles, so a test may break any node.
	isService bool
	sandbox   atomic.Pointer[simhost.Sandbox]

	mu         sync.Mutex
	containers []*container // Init containers first.
	startTime  metav1.Time
	expired    bool
	handler    string
	tokens     map[string]string // By audience.
	again      time.Duration
}

func newPodWorker(k *Kubelet, pod *corev1.Pod, number int) *podWorker {
	owner := metav1.GetControllerOf(pod)
	w := &podWorker{
		kubelet: k, changed: make(signal, 1),
		dir:       filepath.Join(k.options.Dir, "pods", strconv.Itoa(number)),
		ip:        fmt.Sprintf("198.19.%d.%d", number/250%256, number%250+1),
		isService: pod.Labels[v1alpha1.ServiceLabel] != "" && owner != nil && owner.Kind == "ReplicaSet",
	}
	w.ctx, w.cancel = context.WithCancel(k.ctx)
	w.latest.Store(pod)
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		w.containers = append(w.containers, &container{index: i, init: i < len(pod.Spec.InitContainers), spec: spec})
	}
	return w
}

func (w *podWorker) wake() { w.changed.send() }

// wakeAfter asks for another step. It is called during one.
func (w *podWorker) wakeAfter(delay time.Duration) {
	if delay = max(delay, time.Millisecond); w.again == 0 || delay < w.again {
		w.again = delay
	}
}

// observe takes a version of the pod, unless a later one is known.
func (w *podWorker) observe(pod *corev1.Pod) {
	for {
		known := w.latest.Load()
		if order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, known.ResourceVersion); err == nil && order <= 0 {
			return
		}
		if w.latest.CompareAndSwap(known, pod) {
			w.wake()
			return
		}
	}
}

func (w *podWorker) run() {
	for w.changed.await(w.ctx, w.step()) {
		continue
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kill()
	if w.kubelet.ctx.Err() != nil {
		return
	}
	w.listSandbox(w.latest.Load())
	if err := os.RemoveAll(w.dir); err != nil {
		w.kubelet.options.Log.Error("pod's files remain", "error", err)
	}
	if w.isService {
		w.releaseLease()
	}
}

func (w *podWorker) kill() {
	for _, c := range w.containers {
		if c.run != nil {
			c.run.kill()
		}
	}
}

// releaseLease frees the Lease of a leader that went without handing it over, so that no test waits for it to lapse.
func (w *podWorker) releaseLease() {
	pod, ctx := w.latest.Load(), w.kubelet.ctx
	leases := w.kubelet.client.CoordinationV1().Leases(pod.Namespace)
	lease, err := leases.Get(ctx, pod.Labels[v1alpha1.ServiceLabel], metav1.GetOptions{})
	if err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == pod.Name {
		lease.Spec.HolderIdentity = nil
		_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{}) // At worst it lapses.
	}
}

func (w *podWorker) step() (again time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.again = 0
	pod := w.latest.Load()
	reports, starts := w.kubelet.nodeState(pod.Spec.NodeName)
	if w.isService {
		if _, err := w.kubelet.nodeCache.Get(pod.Spec.NodeName); err != nil && !w.startTime.IsZero() {
			w.remove(pod) // Have it replaced now, not after the pod collector's minute.
			return w.again
		}
		reports, starts = true, true
	}
	if !reports {
		return 0
	}
	if finished(pod.Status.Phase) {
		w.kill()
	} else {
		w.advance(pod, starts && w.handlerServed(pod))
		w.listSandbox(pod)
		pod = w.publish(pod)
	}
	if finished(pod.Status.Phase) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0 {
		w.remove(pod)
	}
	return w.again
}

func finished(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

func (w *podWorker) stopping(pod *corev1.Pod) bool { return w.expired || pod.DeletionTimestamp != nil }

func (w *podWorker) advance(pod *corev1.Pod, mayStart bool) {
	if w.startTime.IsZero() {
		w.startTime = metav1.Now()
	}
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil && !w.expired {
		left := time.Until(w.startTime.Add(time.Duration(*seconds) * time.Second))
		w.expired = left <= 0
		w.wakeAfter(left)
	}
	grace := ptr.Deref(pod.DeletionGracePeriodSeconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
	for _, c := range w.containers {
		c.reap()
		switch {
		case c.run != nil && (w.stopping(pod) || w.onlySidecarsRun(pod)):
			c.run.terminate(time.Duration(grace) * time.Second)
		case c.run != nil:
			w.refreshVolumes(pod, c)
		case mayStart && !w.stopping(pod) && !c.over(pod) && !w.onlySidecarsRun(pod):
			w.start(pod, c)
			c.reap()
		}
		if c.init && !c.initialized() {
			mayStart = false
		}
	}
}

// onlySidecarsRun says that the pod's work is over: an init container has failed for good, or all others have ended.
func (w *podWorker) onlySidecarsRun(pod *corev1.Pod) bool {
	for _, c := range w.containers {
		if c.init && c.over(pod) && !c.initialized() {
			return true
		}
		if !c.init && !c.over(pod) {
			return false
		}
	}
	return true
}

func (w *podWorker) publish(pod *corev1.Pod) *corev1.Pod {
	status := w.status(pod)
	if equality.Semantic.DeepEqual(status, pod.Status) {
		return pod
	}
	changed := *pod
	changed.Status, changed.ManagedFields = status, nil
	updated, err := w.kubelet.client.CoreV1().Pods(pod.Namespace).UpdateStatus(w.ctx, &changed, metav1.UpdateOptions{})
	if err != nil {
		w.retry("reporting a pod", err)
		return pod
	}
	w.observe(updated)
	return updated
}

func (w *podWorker) remove(pod *corev1.Pod) {
	err := w.kubelet.client.CoreV1().Pods(pod.Namespace).Delete(w.ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if err != nil {
		w.retry("deleting a pod", err)
	}
}

func (w *podWorker) retry(doing string, err error) {
	// After these, the watch brings the news.
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && w.ctx.Err() == nil {
		w.kubelet.options.Log.Warn(doing, "pod", w.latest.Load().Name, "error", err)
		w.wakeAfter(retryDelay)
	}
}
