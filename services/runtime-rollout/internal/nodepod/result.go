package nodepod

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

// The kubelet's reasons for a container that can't start, and whether waiting may help.
var waitingStates = map[string]plan.PodState{
	"ErrImagePull":               plan.PodStuck,
	"ImagePullBackOff":           plan.PodStuck,
	"ImageInspectError":          plan.PodStuck,
	"RegistryUnavailable":        plan.PodStuck,
	"SignatureValidationFailed":  plan.PodStuck,
	"CreateContainerConfigError": plan.PodStuck,
	"CreateContainerError":       plan.PodStuck,
	"InvalidImageName":           plan.PodInvalid,
	"ErrImageNeverPull":          plan.PodInvalid,
}

var reportedStates = map[job.Result]plan.PodState{
	job.Done:   plan.PodDone,
	job.Unfit:  plan.PodUnfit,
	job.Busy:   plan.PodBusy,
	job.Undone: plan.PodUndone,
	job.Broken: plan.PodBroken,
}

// Read reduces a node pod to what the planner needs.
func Read(pod *corev1.Pod) *plan.Pod {
	read := &plan.Pod{
		Name: pod.Name, Node: pod.Spec.NodeName,
		Rollout: pod.Labels[v1alpha1.RolloutLabel], Attempt: pod.Annotations[attemptAnnotation],
		Terminating: pod.DeletionTimestamp != nil, Limited: pod.Spec.ActiveDeadlineSeconds != nil,
	}
	read.State, read.Reason, read.Message = stateOf(&pod.Status)
	return read
}

func stateOf(status *corev1.PodStatus) (state plan.PodState, reason, message string) {
	if status.Phase == corev1.PodSucceeded {
		return plan.PodDone, "", ""
	}
	// The container tells before the phase does, which waits for the sandbox's teardown.
	for _, container := range status.ContainerStatuses {
		if ended := container.State.Terminated; ended != nil && (status.Reason == "" || !ended.StartedAt.IsZero()) {
			return endOf(container.Name, ended)
		}
		if container.State.Running != nil && status.Phase != corev1.PodFailed {
			return plan.PodRunning, "", ""
		}
	}
	for _, container := range status.InitContainerStatuses {
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 && status.Reason == "" {
			return plan.PodRejected, "AgentNotStarted", "the agent could not be put into the pod: " + exitOf(ended)
		}
	}
	if status.Phase == corev1.PodFailed {
		reason, message = cmp.Or(status.Reason, "PodFailed"), cmp.Or(status.Message, "the pod failed, and the kubelet gave no cause")
		if slices.ContainsFunc(status.ContainerStatuses, hasRun) {
			return plan.PodBroken, reason, message
		}
		return plan.PodRejected, reason, message
	}
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waitingStates[waiting.Reason] != plan.PodPending {
			if strings.Contains(waiting.Reason, "Image") {
				return waitingStates[waiting.Reason], "ImagePullFailed", fmt.Sprintf("image %s can't be pulled: %s", container.Image, waiting.Message)
			}
			return waitingStates[waiting.Reason], waiting.Reason, waiting.Message
		}
	}
	return plan.PodPending, "", ""
}

// hasRun also knows a container that the kubelet has lost track of, which keeps only a last state.
func hasRun(container corev1.ContainerStatus) bool {
	return container.ContainerID != "" || container.State.Running != nil || container.LastTerminationState.Terminated != nil
}

func endOf(container string, ended *corev1.ContainerStateTerminated) (state plan.PodState, reason, message string) {
	if ended.ExitCode == 0 {
		return plan.PodDone, "", ""
	}
	if container == verifyContainer {
		return plan.PodBroken, "VerificationFailed", "the verification pod failed: " + exitOf(ended)
	}
	var report job.Report
	if json.Unmarshal([]byte(ended.Message), &report) == nil && reportedStates[report.Result] > plan.PodDone {
		return reportedStates[report.Result], report.Reason, report.Message
	}
	return plan.PodBroken, "AgentKilled", "the agent ended without a report: " + exitOf(ended)
}

func exitOf(ended *corev1.ContainerStateTerminated) string {
	return strings.TrimSpace(fmt.Sprintf("exit code %d (%s) %s", ended.ExitCode, cmp.Or(ended.Reason, "Error"), ended.Message))
}
