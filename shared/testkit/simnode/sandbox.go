package simnode

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/testkit/simhost"
)

// handlerServed says whether the node's runtime serves the handler of the pod's RuntimeClass, if it has one.
func (w *podWorker) handlerServed(pod *corev1.Pod) bool {
	host := w.kubelet.Host(pod.Spec.NodeName)
	if pod.Spec.RuntimeClassName == nil || host == nil || w.sandbox.Load() != nil {
		return true
	}
	class, err := w.kubelet.classes.Get(*pod.Spec.RuntimeClassName)
	if err != nil {
		w.wakeAfter(time.Second)
		return false
	}
	w.handler = class.Handler
	return slices.Contains(host.Handlers(), w.handler)
}

// listSandbox keeps a pod under a RuntimeClass in its runtime's list of sandboxes while it has a running container.
func (w *podWorker) listSandbox(pod *corev1.Pod) {
	k := w.kubelet
	live := w.ctx.Err() == nil && slices.ContainsFunc(w.containers, func(c *container) bool { return c.run != nil })
	host := k.Host(pod.Spec.NodeName)
	if w.handler == "" || host == nil || live == (w.sandbox.Load() != nil) {
		return
	}
	if w.sandbox.Store(nil); live {
		w.sandbox.Store(&simhost.Sandbox{ID: string(pod.UID), Namespace: pod.Namespace, Name: pod.Name, Handler: w.handler})
	}
	k.sandboxesMu.Lock()
	defer k.sandboxesMu.Unlock()
	var sandboxes []simhost.Sandbox
	for _, other := range k.podsOn(pod.Spec.NodeName) {
		if sandbox := other.sandbox.Load(); sandbox != nil {
			sandboxes = append(sandboxes, *sandbox)
		}
	}
	host.SetSandboxes(sandboxes...)
}
