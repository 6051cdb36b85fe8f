package report

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const reinstall = "; it takes effect when the KataConfig is deleted and created again"

// Gates sets the condition that shows the gates, and says which of them the installation doesn't follow.
func Gates(object *kataconfig.KataConfig, gates *v1alpha1.FeatureSet, rollout *v1alpha1.RuntimeRolloutSpec) {
	var values []string
	for _, name := range []string{v1alpha1.GateDeploymentMode, v1alpha1.GateLayeredImageDeployment, v1alpha1.GateConfidential} {
		if gate := gates.Gate(name); gate.Known() {
			values = append(values, name+"="+gate.Value)
		}
	}
	condition := metav1.Condition{
		Type: kataconfig.ConditionFeatureGates, Status: metav1.ConditionFalse, ObservedGeneration: object.Generation,
		Reason: "WithoutEffect",
	}
	problems := conflicts(&object.Spec, gates, rollout)
	switch {
	case gates == nil:
		condition.Reason, problems = "Unknown", []string{gates.Gate(v1alpha1.GateDeploymentMode).Message}
	case meta.IsStatusConditionFalse(gates.Status.Conditions, v1alpha1.ConditionReady):
		condition.Reason = "NotUnderstood"
		problems = append(problems, meta.FindStatusCondition(gates.Status.Conditions, v1alpha1.ConditionReady).Message)
	case len(problems) == 0:
		condition.Status, condition.Reason = metav1.ConditionTrue, "Applied"
	}
	if len(values) > 0 {
		problems = append(problems, "the gates are "+strings.Join(values, ", "))
	}
	condition.Message = kit.Truncate(strings.Join(problems, "; "), 4096)
	edit(&object.Status, func(health *v1alpha1.Health) { meta.SetStatusCondition(&health.Conditions, condition) })
}

func conflicts(spec *kataconfig.Spec, gates *v1alpha1.FeatureSet, rollout *v1alpha1.RuntimeRolloutSpec) (found []string) {
	if on, _ := gates.Confidential(); on && !spec.EnablePeerPods {
		found = append(found, v1alpha1.GateConfidential+" is on, but applies to peer pods only: pods of the class kata are not confidential")
	}
	if rollout == nil {
		return found
	}
	config := rollout.MachineConfig
	switch mode, _ := gates.DeploymentMode(); {
	case mode == v1alpha1.DeploymentDaemonSet && config != nil:
		found = append(found, fmt.Sprintf("%s is %s, but the machine-config operator installed Kata%s", v1alpha1.GateDeploymentMode, mode, reinstall))
	case mode == v1alpha1.DeploymentMachineConfig && config == nil:
		found = append(found, fmt.Sprintf("%s is %s, but node pods installed Kata%s", v1alpha1.GateDeploymentMode, mode, reinstall))
	}
	switch on, known := gates.LayeredImageDeployment(); {
	case on && config == nil:
		found = append(found, v1alpha1.GateLayeredImageDeployment+" is on, but needs the machine-config operator")
	case known && config != nil && on != (config.OSImageURL != ""):
		found = append(found, fmt.Sprintf("%s is %t, but Kata comes from MachineConfig %s%s", v1alpha1.GateLayeredImageDeployment, on, config.Name, reinstall))
	}
	return found
}
