package translate

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"shoal.dev/shared/api/v1alpha1"
)

// Overlap says whether two CcRuntimes' rollouts could put the same payload in the same place on one node.
// Either one's clean-up would then remove the other's files.
func Overlap(a, b *v1alpha1.RuntimeRolloutSpec) bool {
	return sharesDoneLabel(a, b) && placeOf(a) == placeOf(b) && !excludes(a.NodeSelector, b.NodeSelector) && !excludes(b.NodeSelector, a.NodeSelector)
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

func placeOf(spec *v1alpha1.RuntimeRolloutSpec) string {
	if spec.Commands == nil {
		return ""
	}
	return installDir(spec.Commands.Install[len(spec.Commands.Install)-1])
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
