package machineconfig

import (
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/shared/api/v1alpha1"
)

// metadata has no owner reference: after a restore from backup, the garbage collector would have every node rebooted.
func metadata(name, rollout string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.RolloutLabel: rollout}}
}

func poolLabel(pool string) string { return mcfgv1.KubeletConfigRoleLabelPrefix + pool }

func desiredConfig(rollout *v1alpha1.RuntimeRollout) *mcfgv1.MachineConfig {
	spec := rollout.Spec.MachineConfig
	config := &mcfgv1.MachineConfig{ObjectMeta: metadata(spec.Name, rollout.Name), Spec: mcfgv1.MachineConfigSpec{
		Config:     runtime.RawExtension{Raw: []byte(`{"ignition":{"version":"3.2.0"}}`)},
		OSImageURL: spec.OSImageURL,
		// An empty list, unlike an absent one, also removes what an earlier owner had set.
		Extensions:      append([]string{}, spec.Extensions...),
		KernelArguments: append([]string{}, spec.KernelArguments...),
	}}
	config.Labels[mcfgv1.MachineConfigRoleLabelKey] = spec.Pool
	return config
}

// desiredPool also returns the fields that are left to the MCO and to the cluster's administrator.
func desiredPool(rollout *v1alpha1.RuntimeRollout) (pool *mcfgv1.MachineConfigPool, unclaimed []string) {
	name, strategy := rollout.Spec.MachineConfig.Pool, rollout.Spec.Strategy
	pool = &mcfgv1.MachineConfigPool{ObjectMeta: metadata(name, rollout.Name), Spec: mcfgv1.MachineConfigPoolSpec{
		MachineConfigSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
			Key: mcfgv1.MachineConfigRoleLabelKey, Operator: metav1.LabelSelectorOpIn, Values: []string{name, v1alpha1.WorkerPool},
		}}},
		NodeSelector:   &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.RoleLabel(name): ""}},
		Paused:         strategy.Paused,
		MaxUnavailable: strategy.MaxUnavailable,
	}}
	pool.Labels[poolLabel(name)] = ""
	if unclaimed = []string{"spec.configuration"}; !strategy.Paused {
		unclaimed = append(unclaimed, "spec.paused")
	}
	return pool, unclaimed
}

func desiredLogging(rollout *v1alpha1.RuntimeRollout) *mcfgv1.ContainerRuntimeConfig {
	spec := rollout.Spec.MachineConfig
	return &mcfgv1.ContainerRuntimeConfig{ObjectMeta: metadata(spec.Logging.Name, rollout.Name), Spec: mcfgv1.ContainerRuntimeConfigSpec{
		MachineConfigPoolSelector: &metav1.LabelSelector{MatchLabels: map[string]string{poolLabel(spec.Pool): ""}},
		ContainerRuntimeConfig:    &mcfgv1.ContainerRuntimeConfiguration{LogLevel: spec.Logging.Level},
	}}
}
