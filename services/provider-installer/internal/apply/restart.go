package apply

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/services/provider-installer/render"
)

const (
	// firstConfigurationAnnotation on a workload is the configuration that it had when it became ours.
	firstConfigurationAnnotation = "shoal.dev/first-configuration"
	// configurationAnnotation on a pod template rolls the pods. It is left out for the first, so that a takeover rolls none.
	configurationAnnotation = "shoal.dev/configuration"
)

// spareRestart has a workload's pods roll when their configuration changes, and not for a mere difference in spelling.
func (s *Set) spareRestart(content, live *unstructured.Unstructured) error {
	if live == nil {
		live = &unstructured.Unstructured{}
	}
	first := cmp.Or(live.GetAnnotations()[firstConfigurationAnnotation], s.configuration)
	annotate(content, firstConfigurationAnnotation, first)
	if first != s.configuration {
		return unstructured.SetNestedField(content.Object, s.configuration, "spec", "template", "metadata", "annotations", configurationAnnotation)
	}
	for _, wanted := range render.Maps(content.Object, "spec", "template", "spec", "containers") {
		for _, running := range render.Maps(live.Object, "spec", "template", "spec", "containers") {
			if equality.Semantic.DeepEqual([]any{wanted["name"], wanted["image"]}, []any{running["name"], running["image"]}) &&
				sameFlags(arguments(wanted), arguments(running), s.ownGates[content.GetName()]) {
				wanted["args"] = running["args"]
			}
		}
	}
	return nil
}

func arguments(container map[string]any) []string {
	found, _, _ := unstructured.NestedStringSlice(container, "args")
	return found
}

// sameFlags allows for the Cluster API operator, which appends flags in random order,
// and which before v0.26 replaced the release's feature gates by the spec's.
func sameFlags(wanted, running []string, ownGates string) bool {
	if len(wanted) == 0 || slices.ContainsFunc(wanted, func(argument string) bool { return !strings.HasPrefix(argument, "-") || argument == "--" }) {
		return false
	}
	name := func(flag string) string {
		name, _, _ := strings.Cut(flag, "=")
		return name
	}
	byName := func(flags []string) []string {
		return slices.SortedStableFunc(slices.Values(flags), func(a, b string) int { return cmp.Compare(name(a), name(b)) })
	}
	return slices.EqualFunc(byName(wanted), byName(running), func(wanted, running string) bool {
		return wanted == running || name(wanted) == render.GatesFlag && running == ownGates
	})
}
