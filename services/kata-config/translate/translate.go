// Package translate turns a KataConfig into the spec of its RuntimeRollout. It is pure.
//
// What is installed wins over what would be chosen today, so that neither an upgrade of Shoal, a gate
// nor a new node reinstalls anything. A change to what it gives for an installed KataConfig reboots users' nodes.
package translate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const (
	// Class is the RuntimeClass of a KataConfig.
	Class = "kata"
	// PackagedHandler is the handler that OpenShift's Kata packages bring.
	PackagedHandler = "kata"
)

var logLevels = []string{"fatal", "panic", "error", "warn", "info", "debug", "trace"}

// Facts are all that the translation needs beside the KataConfig.
type Facts struct {
	// Extension is the chart's machineConfig.extension, and DefaultImage its nodePods.defaultImage.
	Extension, DefaultImage string
	Gates                   *v1alpha1.FeatureSet
	// LayeredImage is the ConfigMap layered-image-deploy-cm, or nil.
	LayeredImage *corev1.ConfigMap

	// Rollout is the spec of the KataConfig's rollout, or nil.
	Rollout *v1alpha1.RuntimeRolloutSpec
	// RolloutName is what that rollout is called, whether or not it exists.
	RolloutName string
	// FoundConfig is Kata's MachineConfig, and FoundInstaller the pod of the original's DaemonSet mode, if they exist.
	FoundConfig    *v1alpha1.MachineConfig
	FoundInstaller *corev1.PodSpec
	// ConfigOwner is the rollout that FoundConfig is marked with, if any.
	ConfigOwner string

	// MachineConfigAPI says that the cluster has a machine-config operator, and NoWorkers that its worker pool is empty.
	MachineConfigAPI, NoWorkers bool
	// NodesMatching names the nodes that a selector matches.
	NodesMatching func(labels.Selector) []string
}

// Obstacle is why a KataConfig gives no rollout for now.
type Obstacle struct{ Outcome kit.Outcome }

func (o *Obstacle) Error() string { return o.Outcome.Message }

func stalled(reason, format string, args ...any) *Obstacle {
	return &Obstacle{kit.Stalled(reason, format, args...)}
}

func unknownGate(gates *v1alpha1.FeatureSet, name string) *Obstacle {
	return &Obstacle{kit.Waiting("FeatureGateUnknown", "%s", gates.Gate(name).Message)}
}

// Rollout returns the rollout's spec, or what stands in its way.
func Rollout(object *kataconfig.KataConfig, facts Facts) (v1alpha1.RuntimeRolloutSpec, *Obstacle) {
	spec := v1alpha1.RuntimeRolloutSpec{
		Strategy: object.Spec.Strategy, Tolerations: object.Spec.Tolerations, StartupTaints: object.Spec.StartupTaints,
	}
	level := logLevelOf(&object.Spec)
	if faults := validate(&object.Spec, level); len(faults) > 0 {
		return spec, stalled("InvalidSpec", "%v", faults.ToAggregate())
	}
	byMachineConfig, obstacle := facts.byMachineConfig()
	if obstacle != nil {
		return spec, obstacle
	}
	if byMachineConfig {
		spec.NodeSelector = selectorOf(&object.Spec, hasRole(v1alpha1.WorkerPool))
		obstacle = facts.withMachineConfig(&spec, object, level)
	} else {
		spec.NodeSelector = selectorOf(&object.Spec, facts.workers()...)
		obstacle = facts.withNodePods(&spec, object, level)
	}
	return spec, obstacle
}

// Removal returns a rollout that only takes over what is installed, so that deleting it removes that. It is
// paused, to install nothing, and leaves out the spec and the gates, whose faults must not hold up a deletion.
func Removal(facts Facts) (v1alpha1.RuntimeRolloutSpec, *Obstacle) {
	facts.Extension, facts.Gates = "", &v1alpha1.FeatureSet{Gates: []v1alpha1.Gate{
		{Name: v1alpha1.GateDeploymentMode, Value: string(v1alpha1.DeploymentMachineConfig)},
		{Name: v1alpha1.GateLayeredImageDeployment, Value: "false"},
	}}
	return Rollout(&kataconfig.KataConfig{Spec: kataconfig.Spec{Strategy: v1alpha1.Strategy{Paused: true}}}, facts)
}

func (f Facts) byMachineConfig() (bool, *Obstacle) {
	verified := metav1.LabelSelectorRequirement{Key: v1alpha1.RevisionLabelPrefix + f.RolloutName, Operator: metav1.LabelSelectorOpExists}
	switch mode, known := f.Gates.DeploymentMode(); {
	case f.Rollout != nil:
		return f.Rollout.MachineConfig != nil, nil
	case f.ConfigOwner != "" && f.ConfigOwner != f.RolloutName:
		// A restore may bring a refused KataConfig back first, whose selector would then uninstall the other's nodes.
		return false, stalled("SecondKataConfig", "MachineConfig %s belongs to RuntimeRollout %s: restore that one's KataConfig or, if both are gone for good, remove the label %s from it",
			f.FoundConfig.Name, f.ConfigOwner, v1alpha1.RolloutLabel)
	case f.FoundConfig != nil || f.FoundInstaller != nil:
		return f.FoundConfig != nil, nil
	case len(f.nodesWith(verified)) > 0:
		// A restore is under way, and today's gates and default payload need not be what the nodes have.
		return false, &Obstacle{kit.Waiting("RolloutLost", "%s got Kata from RuntimeRollout %s, which is gone: restore it, or remove the label %s from them to install anew",
			kit.Enumerate(f.nodesWith(verified)), f.RolloutName, verified.Key)}
	case !known:
		return false, unknownGate(f.Gates, v1alpha1.GateDeploymentMode)
	case mode == v1alpha1.DeploymentMachineConfig && !f.MachineConfigAPI:
		return false, stalled("MachineConfigMissing", "the gate %s is %s, but the cluster has no machine-config operator: set it to %s in ConfigMap osc-feature-gates",
			v1alpha1.GateDeploymentMode, mode, v1alpha1.DeploymentDaemonSetFallback)
	default:
		return f.MachineConfigAPI && mode != v1alpha1.DeploymentDaemonSet, nil
	}
}

func logLevelOf(spec *kataconfig.Spec) string {
	level := cmp.Or(strings.ToLower(strings.TrimSpace(spec.LogLevel)), v1alpha1.DefaultLogLevel)
	if level == "warning" {
		return "warn"
	}
	return level
}

// validate makes the checks that the CRD can't, as it must admit all that the original's does.
func validate(spec *kataconfig.Spec, level string) field.ErrorList {
	root := field.NewPath("spec")
	faults := metavalidation.ValidateLabelSelector(spec.KataConfigPoolSelector, metavalidation.LabelSelectorValidationOptions{}, root.Child("kataConfigPoolSelector"))
	if !slices.Contains(logLevels, level) {
		faults = append(faults, field.NotSupported(root.Child("logLevel"), spec.LogLevel, logLevels))
	}
	// A map's entries come in any order, and the message must not change from one sync to the next.
	slices.SortStableFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return faults
}

func selectorOf(spec *kataconfig.Spec, workers ...metav1.LabelSelectorRequirement) *metav1.LabelSelector {
	selector := cmp.Or(spec.KataConfigPoolSelector.DeepCopy(), &metav1.LabelSelector{})
	selector.MatchExpressions = append(selector.MatchExpressions, workers...)
	if spec.CheckNodeEligibility {
		selector.MatchExpressions = append(selector.MatchExpressions, eligible)
	}
	return selector
}

var eligible = metav1.LabelSelectorRequirement{Key: kataconfig.EligibleLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{"true"}}

func hasRole(role string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: v1alpha1.RoleLabel(role), Operator: metav1.LabelSelectorOpExists}
}

func (f Facts) nodesWith(requirements ...metav1.LabelSelectorRequirement) []string {
	selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: requirements})
	if err != nil {
		return nil
	}
	return f.NodesMatching(selector)
}

// withPackages sets the class and handler of OpenShift's packages, and takes over the original's class.
func withPackages(spec *v1alpha1.RuntimeRolloutSpec) {
	spec.Handlers = []v1alpha1.Handler{{Name: PackagedHandler}}
	spec.RuntimeClasses = []v1alpha1.RuntimeClass{{
		Name: Class, Handler: PackagedHandler,
		Overhead: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("350Mi")},
	}}
	spec.Adopt = &v1alpha1.Adoption{RuntimeClasses: true}
}

// Packaged says that the rollout installs OpenShift's packages, and not kata-deploy's files.
func Packaged(spec *v1alpha1.RuntimeRolloutSpec) bool {
	return slices.Contains(spec.HandlerNames(), PackagedHandler)
}
