package rollout

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// refuse says why the spec can't be followed, if that is so.
func (c *controller) refuse(rollout *v1alpha1.RuntimeRollout) *kit.Outcome {
	if faults := validate(&rollout.Spec); len(faults) > 0 {
		return ptr.To(kit.Stalled("InvalidSpec", "%v", faults.ToAggregate()))
	}
	for _, other := range c.rollouts.List() {
		if other.Name == rollout.Name {
			continue
		}
		held := c.handlersHeldBy(other.Name)
		for _, handler := range rollout.Spec.HandlerNames() {
			if slices.Contains(held, handler) {
				return ptr.To(kit.Stalled("Conflict", "spec.handlers: %s belongs to RuntimeRollout %s; choose another name", handler, other.Name))
			}
		}
	}
	return c.refuseClasses(rollout)
}

// handlersHeldBy are those that a rollout was last accepted with, and those still on its nodes.
func (c *controller) handlersHeldBy(rollout string) []string {
	var held []string
	if revisions := c.history.Of(rollout); len(revisions) > 0 {
		held = revisions[0].Runtime.HandlerNames()
	}
	for _, node := range c.nodes.List() {
		if record := node.Record(rollout); record != nil {
			for _, handler := range record.Handlers {
				if !slices.Contains(held, handler) {
					held = append(held, handler)
				}
			}
		}
	}
	return held
}

func (c *controller) refuseClasses(rollout *v1alpha1.RuntimeRollout) *kit.Outcome {
	adopts := rollout.Spec.Adopt != nil && rollout.Spec.Adopt.RuntimeClasses
	for _, desired := range desiredClasses(rollout) {
		live, exists := c.classes.Get("", desired.Name)
		if !exists {
			continue
		}
		owner := live.Labels[v1alpha1.RolloutLabel]
		_, ownerExists := c.rollouts.Get("", owner)
		switch {
		case owner == rollout.Name || owner == "" && c.classes.Owns(live):
		case ownerExists:
			return ptr.To(kit.Stalled("Conflict", "spec.runtimeClasses: %s belongs to RuntimeRollout %s; choose another name", live.Name, owner))
		case !adopts:
			return ptr.To(kit.Stalled("Conflict", "spec.runtimeClasses: RuntimeClass %s exists, and this rollout didn't make it; delete it, or set spec.adopt.runtimeClasses", live.Name))
		}
	}
	return nil
}

// validate checks what the CRD's rules can't.
func validate(spec *v1alpha1.RuntimeRolloutSpec) field.ErrorList {
	root := field.NewPath("spec")
	faults := metavalidation.ValidateLabelSelector(spec.NodeSelector, metavalidation.LabelSelectorValidationOptions{}, root.Child("nodeSelector"))
	for i, key := range spec.StartupTaints {
		faults = append(faults, metavalidation.ValidateLabelName(key, root.Child("startupTaints").Index(i))...)
	}
	faults = append(faults, validateTolerations(spec.Tolerations, root.Child("tolerations"))...)
	for i, class := range spec.RuntimeClasses {
		if strings.HasPrefix(class.Name, nodepod.VerificationClass("")) {
			faults = append(faults, field.Invalid(root.Child("runtimeClasses").Index(i).Child("name"), class.Name, "such names are kept for verification pods"))
		}
		faults = append(faults, metavalidation.ValidateLabels(class.NodeSelector, root.Child("runtimeClasses").Index(i).Child("nodeSelector"))...)
	}
	if spec.Adopt != nil {
		faults = append(faults, metavalidation.ValidateLabels(spec.Adopt.NodeLabels, root.Child("adopt", "nodeLabels"))...)
	}
	if !nodepod.Fits(&spec.Runtime) {
		faults = append(faults, field.Forbidden(root.Child("handlers"), "the handlers and commands together must stay under 120 KiB"))
	}
	if spec.Commands != nil {
		if spec.Payload.Path != "" {
			faults = append(faults, field.Forbidden(root.Child("payload", "path"), "only a bundle has a path"))
		}
		faults = append(faults, validateStages(spec.Commands.Install, root.Child("commands", "install"))...)
		faults = append(faults, validateStages(spec.Commands.Uninstall, root.Child("commands", "uninstall"))...)
	}
	return faults
}

// validateTolerations stands in for the API server, which never sees these in a pod. A mistyped one would silently tolerate nothing.
func validateTolerations(tolerations []corev1.Toleration, path *field.Path) (faults field.ErrorList) {
	operators := []corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, toleration := range tolerations {
		if toleration.Operator != "" && !slices.Contains(operators, toleration.Operator) {
			faults = append(faults, field.NotSupported(path.Index(i).Child("operator"), toleration.Operator, operators))
		}
		if toleration.Effect != "" && !slices.Contains(effects, toleration.Effect) {
			faults = append(faults, field.NotSupported(path.Index(i).Child("effect"), toleration.Effect, effects))
		}
		if toleration.Key != "" || toleration.Operator != corev1.TolerationOpExists {
			faults = append(faults, metavalidation.ValidateLabelName(toleration.Key, path.Index(i).Child("key"))...)
		}
	}
	return faults
}

func validateStages(stages []v1alpha1.Stage, path *field.Path) (faults field.ErrorList) {
	for i, stage := range stages {
		for j, variable := range stage.Env {
			if nodepod.Reserved(variable.Name) {
				faults = append(faults, field.Forbidden(path.Index(i).Child("env").Index(j), "names that start with SHOAL_ belong to the agent"))
			}
		}
		for j, command := range stage.Run {
			doneLabels := path.Index(i).Child("run").Index(j).Child("doneLabels")
			faults = append(faults, metavalidation.ValidateLabels(command.DoneLabels, doneLabels)...)
			if len(command.DoneLabels) > 0 && !stage.UsesAPI {
				faults = append(faults, field.Forbidden(doneLabels, "a payload can label its node only if the stage has usesAPI"))
			}
		}
	}
	return faults
}
