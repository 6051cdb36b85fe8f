package gates

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"shoal.dev/shared/api/v1alpha1"
)

// maxUnknownKeys is how many unknown keys are named.
const maxUnknownKeys = 10

// Resolve returns every gate's value, given the ConfigMap's data and the gates that were in effect,
// and what the user must correct.
func Resolve(data map[string]string, previous []v1alpha1.Gate) (resolved []v1alpha1.Gate, problems []string) {
	before := &v1alpha1.FeatureSet{Gates: previous}
	for _, definition := range Table {
		text, set := data[definition.Name]
		gate, readable := definition.resolve(text, set, before.Gate(definition.Name))
		resolved = append(resolved, gate)
		if !readable {
			problems = append(problems, gate.Message)
		}
	}
	return resolved, append(problems, unknownKeys(data)...)
}

func (d Definition) resolve(text string, set bool, before v1alpha1.Gate) (gate v1alpha1.Gate, readable bool) {
	if value, ok := d.read(text); ok {
		return v1alpha1.Gate{Name: d.Name, Value: value, Origin: v1alpha1.OriginConfigMap}, true
	}
	gate = v1alpha1.Gate{Name: d.Name, Value: before.Value, Origin: v1alpha1.OriginKept}
	switch {
	case !set && d.Latched && before.Value == on:
		gate.Message = fmt.Sprintf("%s is no longer set, and stays true: set it to false to turn it off", d.Name)
		return gate, true
	case !set:
		return v1alpha1.Gate{Name: d.Name, Value: d.Values[0], Origin: v1alpha1.OriginDefault}, true
	}
	gate.Message = fmt.Sprintf("%s is %.40q, and must be one of %s; ", d.Name, text, strings.Join(d.Values, ", "))
	// Whoever adds a key most likely wants something other than the default, so that is nothing to fall back on.
	if before.Known() && before.Origin != v1alpha1.OriginDefault {
		gate.Message += "it stays " + before.Value
	} else {
		gate.Value, gate.Origin = "", v1alpha1.OriginUnknown
		gate.Message += "what depends on it waits"
	}
	return gate, false
}

func unknownKeys(data map[string]string) (problems []string) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool {
		return slices.ContainsFunc(Table, func(d Definition) bool { return d.Name == key })
	})
	for i, key := range keys {
		if i == maxUnknownKeys {
			return append(problems, fmt.Sprintf("%d more keys are no gates", len(keys)-i))
		}
		problems = append(problems, fmt.Sprintf("%s is no gate, and has no effect (the nearest is %s)", key, nearest(key)))
	}
	return problems
}

// nearest doesn't count what a longer name has beyond the key, so that a shortened key finds its gate.
func nearest(key string) string {
	distance := func(d Definition) int {
		return 2*levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(d.Name)) - 3*max(len(d.Name)-len(key), 0)/2
	}
	return slices.MinFunc(Table, func(a, b Definition) int { return distance(a) - distance(b) }).Name
}
