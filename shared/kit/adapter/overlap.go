package adapter

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/katadeploy"
)

// Rival names the owner, of any kind, of another rollout that overlaps with the spec. It is empty if there is none.
func (r *Rollouts) Rival(owner kit.Object, spec *v1alpha1.RuntimeRolloutSpec) string {
	for _, other := range r.rollouts.List() {
		if other.Name != r.Name(owner) && Overlap(spec, &other.Spec) {
			return cmp.Or(other.Annotations[v1alpha1.OwnerAnnotation], "RuntimeRollout/"+other.Name)
		}
	}
	return ""
}

// Overlap says whether two rollouts could put the same payload in the same place on one node.
// Either one's clean-up would then remove the other's files.
func Overlap(a, b *v1alpha1.RuntimeRolloutSpec) bool {
	stageA, stageB := lastInstallStage(a), lastInstallStage(b)
	if stageA == nil || stageB == nil {
		return false
	}
	samePayload := sharesDoneLabel(a, b) || runsKataDeploy(stageA) && runsKataDeploy(stageB)
	return samePayload && katadeploy.InstallDir(stageA.Env) == katadeploy.InstallDir(stageB.Env) &&
		!excludes(a.NodeSelector, b.NodeSelector) && !excludes(b.NodeSelector, a.NodeSelector)
}

// lastInstallStage is the payload's own, as hooks come before it.
func lastInstallStage(spec *v1alpha1.RuntimeRolloutSpec) *v1alpha1.Stage {
	if spec.Commands == nil || len(spec.Commands.Install) == 0 {
		return nil
	}
	return &spec.Commands.Install[len(spec.Commands.Install)-1]
}

func runsKataDeploy(stage *v1alpha1.Stage) bool {
	return slices.ContainsFunc(stage.Run, func(run v1alpha1.Command) bool { return katadeploy.IsCommand(run.Command) })
}

func sharesDoneLabel(a, b *v1alpha1.RuntimeRolloutSpec) bool {
	if a.Adopt == nil || b.Adopt == nil {
		return false
	}
	for key := range a.Adopt.NodeLabels {
		if _, shared := b.Adopt.NodeLabels[key]; shared {
			return true
		}
	}
	return false
}

// excludes says whether a demands a label for which b takes none of a's values.
func excludes(a, b *metav1.LabelSelector) bool {
	for _, demand := range requirementsOf(a) {
		if operator := demand.Operator(); operator != selection.Equals && operator != selection.In {
			continue
		}
		for _, other := range requirementsOf(b) {
			takes := func(value string) bool { return other.Matches(labels.Set{demand.Key(): value}) }
			if other.Key() == demand.Key() && !slices.ContainsFunc(demand.ValuesUnsorted(), takes) {
				return true
			}
		}
	}
	return false
}

func requirementsOf(selector *metav1.LabelSelector) labels.Requirements {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil
	}
	requirements, _ := parsed.Requirements()
	return requirements
}
