package simnode

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func now() metav1.Time { return metav1.Now().Rfc3339Copy() }

// status is what a kubelet would report for the containers as they are.
func (w *podWorker) status(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.StartTime = ptr.To(w.startTime.Rfc3339Copy())
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	initialized, started, ready, succeeded, running := true, true, true, true, false
	for _, c := range w.containers {
		one := w.containerStatus(pod, c)
		running = running || c.run != nil
		if c.init {
			status.InitContainerStatuses = append(status.InitContainerStatuses, one)
			initialized = initialized && c.initialized()
			continue
		}
		status.ContainerStatuses = append(status.ContainerStatuses, one)
		started, ready, succeeded = started && c.starts > 0, ready && one.Ready, succeeded && c.succeeded()
	}

	switch over := !running && (w.stopping(pod) || w.onlySidecarsRun(pod)); {
	case over && w.expired:
		status.Phase, status.Reason = corev1.PodFailed, "DeadlineExceeded"
		status.Message = "Pod was active on the node longer than the specified deadline"
	case over && succeeded:
		status.Phase = corev1.PodSucceeded
	case over:
		status.Phase = corev1.PodFailed
	case started:
		status.Phase = corev1.PodRunning
	}
	if started {
		status.PodIP, status.PodIPs = w.ip, []corev1.PodIP{{IP: w.ip}}
	}
	unready := "ContainersNotReady"
	if status.Phase == corev1.PodSucceeded {
		unready = "PodCompleted"
	}
	setPodCondition(&status, corev1.PodScheduled, true, "")
	setPodCondition(&status, corev1.PodInitialized, initialized || started, "ContainersNotInitialized")
	setPodCondition(&status, corev1.ContainersReady, ready, unready)
	setPodCondition(&status, corev1.PodReady, ready, unready)
	return status
}

func setPodCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reasonIfNot string) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now()}
	if !holds {
		condition.Status, condition.Reason = corev1.ConditionFalse, reasonIfNot
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != condition.Status:
		status.Conditions[i] = condition
	default:
		status.Conditions[i].Reason = condition.Reason
	}
}

func (w *podWorker) containerStatus(pod *corev1.Pod, c *container) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name: c.spec.Name, Image: c.spec.Image, RestartCount: int32(max(c.starts-1, 0)), Started: ptr.To(c.run != nil),
	}
	if c.starts > 0 {
		status.ContainerID = fmt.Sprintf("containerd://%s-%d-%d", pod.UID, c.index, c.starts)
	}
	switch {
	case c.run != nil:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: c.run.startedAt}
		status.LastTerminationState.Terminated = c.exit
		status.Ready = c.run.ready.Load() && !w.kubelet.behavior(c.spec.Image).Unready && (!c.init || c.sidecar())
	case c.exit != nil && (c.over(pod) || w.stopping(pod) || w.onlySidecarsRun(pod)):
		status.State.Terminated, status.LastTerminationState.Terminated = c.exit, c.previousExit
		status.Ready = c.init && c.succeeded()
	default:
		waiting := c.waiting
		if len(pod.Spec.InitContainers) > 0 {
			waiting.Reason = cmp.Or(waiting.Reason, "PodInitializing")
		}
		waiting.Reason = cmp.Or(waiting.Reason, "ContainerCreating")
		status.State.Waiting, status.LastTerminationState.Terminated = &waiting, c.exit
	}
	return status
}
