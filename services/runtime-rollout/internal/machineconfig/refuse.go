package machineconfig

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// defaultNodeTimeout is what the API server fills in, so it can't be refused.
const defaultNodeTimeout = 10 * time.Minute

// Refuse says why the spec can't be followed, if that is so. It asks exists about other rollouts.
func Refuse(rollout *v1alpha1.RuntimeRollout, selector labels.Selector, cluster Cluster, exists func(rollout string) bool) *kit.Outcome {
	if faults := validate(&rollout.Spec); len(faults) > 0 {
		return new(kit.Stalled("InvalidSpec", "%v", faults.ToAggregate()))
	}
	spec := rollout.Spec.MachineConfig
	type claim struct{ object, owner string }
	var claims []claim
	if config, found := cluster.Configs[spec.Name]; found {
		claims = append(claims, claim{"MachineConfig " + spec.Name, config.Rollout})
	}
	if logging := cluster.Logging; logging != nil {
		claims = append(claims, claim{"ContainerRuntimeConfig " + logging.Name, logging.Labels[v1alpha1.RolloutLabel]})
	}
	if pool := cluster.Pools[spec.Pool]; pool != nil && spec.Pool != v1alpha1.MasterPool {
		claims = append(claims, claim{"MachineConfigPool " + spec.Pool, pool.Labels[v1alpha1.RolloutLabel]})
	}
	for _, c := range claims {
		switch {
		case c.owner == rollout.Name:
		case exists(c.owner):
			return new(kit.Stalled("Conflict", "spec.machineConfig: %s belongs to RuntimeRollout %s; choose another name", c.object, c.owner))
		case !spec.Adopt:
			return new(kit.Stalled("Conflict", "spec.machineConfig: %s exists, and this rollout didn't make it; choose another name, or set spec.machineConfig.adopt", c.object))
		}
	}

	if spec.Pool == v1alpha1.MasterPool {
		for _, n := range cluster.Nodes {
			if plan.Selects(selector, n.Node) != n.hasLabel(v1alpha1.RoleLabel(spec.Pool)) {
				return new(kit.Stalled("InvalidSpec", "spec.nodeSelector: with the pool master it must select the nodes with the label %s and no others, but doesn't for node %s",
					v1alpha1.RoleLabel(spec.Pool), n.Name))
			}
		}
	}
	return nil
}

// validate names the fields that the MCO gives no way to honour.
func validate(spec *v1alpha1.RuntimeRolloutSpec) (faults field.ErrorList) {
	root, strategy := field.NewPath("spec"), spec.Strategy
	for _, rule := range []struct {
		set    bool
		path   *field.Path
		reason string
	}{
		{strategy.Drain != nil, root.Child("strategy", "drain"), "the machine-config operator always drains a node, by its own rules"},
		{strategy.MaxFailed != nil, root.Child("strategy", "maxFailed"), "the machine-config operator stops once failed nodes use up maxUnavailable"},
		{strategy.Verification != nil, root.Child("strategy", "verification"), "the machine-config operator goes on to the next node without waiting for a verification"},
		{
			strategy.NodeTimeout != nil && strategy.NodeTimeout.Duration != defaultNodeTimeout,
			root.Child("strategy", "nodeTimeout"), "the machine-config operator has its own time limits",
		},
		{
			spec.MachineConfig.Pool == v1alpha1.MasterPool && strategy.MaxUnavailable != nil && *strategy.MaxUnavailable != intstr.FromInt32(1),
			root.Child("strategy", "maxUnavailable"), "control-plane nodes reboot one at a time, or etcd would lose its quorum",
		},
		{spec.Host != v1alpha1.Host{}, root.Child("host"), "no pod of Shoal's checks the host before the machine-config operator changes it"},
		{spec.Adopt != nil && len(spec.Adopt.NodeLabels) > 0, root.Child("adopt", "nodeLabels"), "a node is adopted by the rendered config that it runs"},
	} {
		if rule.set {
			faults = append(faults, field.Forbidden(rule.path, rule.reason))
		}
	}
	return faults
}
