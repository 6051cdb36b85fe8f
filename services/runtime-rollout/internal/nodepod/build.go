// Package nodepod builds the pods that work on nodes, and reads their results.
package nodepod

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

const (
	attemptAnnotation = "shoal.dev/attempt"
	agentContainer    = "agent"
	verifyContainer   = "verify"

	// Where the agent is in its own image, and where it is copied to in a payload's.
	agentPath       = "/shoal-agent"
	copiedAgentPath = "/shoal/shoal-agent"
	hostPath        = "/shoal-host"

	// stopSeconds lets an agent that is told to stop finish or undo its change.
	stopSeconds = 300
	// maxOrderBytes is below Linux's limit for one environment variable.
	maxOrderBytes = 120 << 10
)

// Request names the pod to build.
type Request struct {
	Rollout *v1alpha1.RuntimeRollout
	Attempt string
	// Runtime is that of the work's revision.
	Runtime *v1alpha1.Runtime
	Node    *plan.Node
	Start   *plan.Start
}

// Build returns the pod for the step that a node's work is at.
func (s Settings) Build(r Request) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.Namespace, Name: r.Start.Name,
			Labels:      map[string]string{v1alpha1.RolloutLabel: r.Rollout.Name},
			Annotations: map[string]string{attemptAnnotation: r.Attempt},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: "RuntimeRollout", Name: r.Rollout.Name, UID: r.Rollout.UID, Controller: ptr.To(true),
			}},
		},
		Spec: corev1.PodSpec{
			NodeName:          r.Node.Name,
			RestartPolicy:     corev1.RestartPolicyNever,
			PriorityClassName: s.PriorityClass,
			// The planner has already weighed the taints, and none may evict a pod half-way.
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ServiceAccountName:           "shoal-agent",
			AutomountServiceAccountToken: ptr.To(false),
			EnableServiceLinks:           ptr.To(false),
			ImagePullSecrets:             slices.Clone(r.Rollout.Spec.Payload.PullSecrets),
		},
	}
	for _, name := range s.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(pod.Spec.ImagePullSecrets, secret) {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, secret)
		}
	}
	if step := r.Start.Work.Steps[0]; step.Kind == v1alpha1.StepVerify {
		runVerification(&pod.Spec, r.Rollout.Spec.Strategy.Verification, step.Name)
	} else {
		s.runAgent(&pod.Spec, r)
	}
	return pod
}

// VerificationClass is the RuntimeClass of a handler's verification pods. The user's classes
// can't serve, since they select the very label that the verification is to earn.
func VerificationClass(handler string) string { return "shoal-verify-" + handler }

func runVerification(spec *corev1.PodSpec, verification *v1alpha1.Verification, handler string) {
	spec.RuntimeClassName = ptr.To(VerificationClass(handler))
	spec.Containers = []corev1.Container{{
		Name: verifyContainer, Image: verification.Image, Command: verification.Command,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext:          &corev1.SecurityContext{AllowPrivilegeEscalation: ptr.To(false)},
	}}
}

func (s Settings) runAgent(spec *corev1.PodSpec, r Request) {
	order, stage := orderOf(r)
	agent := corev1.Container{
		Name: agentContainer, Image: s.AgentImage, ImagePullPolicy: corev1.PullPolicy(s.PullPolicy),
		Command: []string{agentPath, "run", "--host-root=" + hostPath, "--payload-root=/", "--report=" + corev1.TerminationMessagePathDefault},
		Env: []corev1.EnvVar{
			{Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}},
			{Name: job.OrderVariable, Value: encode(order)},
		},
		VolumeMounts:    []corev1.VolumeMount{{Name: "shoal-host", MountPath: hostPath, MountPropagation: ptr.To(corev1.MountPropagationHostToContainer)}},
		SecurityContext: &corev1.SecurityContext{Privileged: ptr.To(true), RunAsUser: ptr.To[int64](0)},
		// No requests, as a kubelet would turn the pod away from a node that is fully booked.
	}
	// With the host's network, the pod also starts where the cluster's network is not up yet.
	spec.HostPID, spec.HostNetwork = true, true
	spec.TerminationGracePeriodSeconds = ptr.To[int64](stopSeconds)
	spec.Volumes = []corev1.Volume{{Name: "shoal-host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}}

	if needsPayload := order.Action == job.Check || order.Action == job.Install || stage != nil; needsPayload {
		moveIntoPayload(spec, &agent, r)
	}
	if stage != nil {
		addStage(spec, &agent, stage)
	}
	spec.Containers = []corev1.Container{agent}
}

// moveIntoPayload has an init container copy the agent, so that it runs in the payload's image.
func moveIntoPayload(spec *corev1.PodSpec, agent *corev1.Container, r Request) {
	shared := corev1.VolumeMount{Name: "shoal-agent", MountPath: "/shoal"}
	// In memory, so that the agent can start on a full disk and say that it is full.
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: shared.Name, VolumeSource: corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory},
	}})
	spec.InitContainers = []corev1.Container{{
		Name: "copy-agent", Image: agent.Image, ImagePullPolicy: agent.ImagePullPolicy,
		Command:                  []string{agentPath, "copy", copiedAgentPath},
		VolumeMounts:             []corev1.VolumeMount{shared},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}}
	agent.Image, agent.ImagePullPolicy = r.Runtime.Payload.Image, r.Rollout.Spec.Payload.PullPolicy
	agent.Command[0] = copiedAgentPath
	agent.VolumeMounts = append(agent.VolumeMounts, shared)
	if r.Runtime.Commands == nil {
		agent.Command = append(agent.Command, "--bundle="+cmp.Or(r.Runtime.Payload.Path, "/bundle"))
	}
}

func addStage(spec *corev1.PodSpec, agent *corev1.Container, stage *v1alpha1.Stage) {
	agent.Image = cmp.Or(stage.Image, agent.Image)
	agent.VolumeMounts = append(agent.VolumeMounts, stage.VolumeMounts...)
	spec.Volumes = append(spec.Volumes, stage.Volumes...)
	var secret []string
	for _, variable := range stage.Env {
		if variable.Name != "NODE_NAME" {
			agent.Env = append(agent.Env, variable)
		}
		if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			secret = append(secret, variable.Name)
		}
	}
	if len(secret) > 0 {
		agent.Env = append(agent.Env, corev1.EnvVar{Name: "SHOAL_SECRET_ENV", Value: strings.Join(secret, ",")})
	}
	if stage.UsesAPI {
		spec.ServiceAccountName, spec.AutomountServiceAccountToken = "shoal-payload", ptr.To(true)
	}
}

// orderOf also returns the payload's stage, if the step runs one.
func orderOf(r Request) (job.Order, *v1alpha1.Stage) {
	work, step := r.Start.Work, r.Start.Work.Steps[0]
	order := job.Order{
		Action: job.Install, Rollout: r.Rollout.Name, Revision: work.Revision,
		Runtime: r.Node.Runtime, Handlers: r.Runtime.Handlers, Host: r.Runtime.Host,
	}
	switch {
	case step.Kind == v1alpha1.StepCheck:
		order.Action = job.Check
	case step.Kind == v1alpha1.StepProbe:
		order.Action = job.Probe
	case work.Task == v1alpha1.TaskUninstall:
		order.Action = job.Uninstall
	}
	if r.Runtime.Commands == nil {
		return order, nil
	}

	order.Stage = &job.Stage{}
	stages := plan.StagesOf(r.Runtime, work.Task)
	i := slices.IndexFunc(stages, func(stage v1alpha1.Stage) bool { return stage.Name == step.Name })
	if step.Kind != v1alpha1.StepApply || i < 0 {
		return order, nil
	}
	order.Stage = &job.Stage{Run: stages[i].Run, LinkContainerd: stages[i].LinkContainerd, Last: i == len(stages)-1}
	return order, &stages[i]
}

// encode doubles each $, as the kubelet would expand $(NAME) in the user's text.
func encode(order job.Order) string {
	text, _ := json.Marshal(order) // Every field came from JSON.
	return strings.ReplaceAll(string(text), "$", "$$")
}

// Fits says whether the runtime's handlers and commands fit into a pod's environment.
func Fits(runtime *v1alpha1.Runtime) bool {
	order := job.Order{Handlers: runtime.Handlers, Stage: &job.Stage{}}
	for _, stage := range slices.Concat(plan.StagesOf(runtime, v1alpha1.TaskInstall), plan.StagesOf(runtime, v1alpha1.TaskUninstall)) {
		order.Stage.Run = append(order.Stage.Run, stage.Run...)
	}
	return len(encode(order)) <= maxOrderBytes
}

// Reserved says whether an environment variable belongs to the agent.
func Reserved(variable string) bool { return strings.HasPrefix(variable, "SHOAL_") }
