package plan

import (
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/v1alpha1"
)

// stepsOf lists what a task does on a node.
func (p *planner) stepsOf(n *node, task v1alpha1.NodeTask, runtime *v1alpha1.Runtime) []v1alpha1.NodeStep {
	var steps []v1alpha1.NodeStep
	add := func(kind v1alpha1.StepKind, name string) {
		steps = append(steps, v1alpha1.NodeStep{Kind: kind, Name: name})
	}
	// A payload that installs itself would restart the runtime even when nothing is amiss.
	intact := task == v1alpha1.TaskRepair && !n.record.Lost
	if task == v1alpha1.TaskAdopt || intact && p.inPlace() {
		add(v1alpha1.StepProbe, "")
		return steps
	}

	drains := p.spec.Strategy.Drain != nil
	if task == v1alpha1.TaskInstall && (drains && !p.joining(n) || p.inPlace() && (n.hasFiles() || n.record.NotAdoptable)) {
		add(v1alpha1.StepCheck, "")
		add(v1alpha1.StepVacate, "")
	}
	if task == v1alpha1.TaskUninstall && drains {
		add(v1alpha1.StepVacate, "")
	}

	if runtime.Commands == nil {
		add(v1alpha1.StepApply, "")
	}
	for _, stage := range StagesOf(runtime, task) {
		add(v1alpha1.StepApply, stage.Name)
	}

	if p.spec.Strategy.Verification != nil && task != v1alpha1.TaskUninstall && !intact {
		for _, handler := range runtime.Handlers {
			if p.offers(n, handler.Name) {
				add(v1alpha1.StepVerify, handler.Name)
			}
		}
	}
	return steps
}

// offers says whether some class would send pods to the handler on this node.
func (p *planner) offers(n *node, handler string) bool {
	for _, class := range p.spec.RuntimeClasses {
		if class.Handler == handler && labels.ValidatedSetSelector(class.NodeSelector).Matches(labels.Set(n.Labels)) {
			return true
		}
	}
	return false
}

// StagesOf lists the payload's own stages for a task. A bundle has none.
func StagesOf(runtime *v1alpha1.Runtime, task v1alpha1.NodeTask) []v1alpha1.Stage {
	switch {
	case runtime.Commands == nil:
		return nil
	case task == v1alpha1.TaskUninstall:
		return runtime.Commands.Uninstall
	}
	return runtime.Commands.Install
}
