package gauges

import (
	"slices"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

// These bound the number of series, whatever the cluster holds.
const (
	maxObjectsOfKind = 100
	maxGates         = 50
)

var (
	serviceUp = gauge("shoal_service_up", "1 while a replica of an installed service holds its Lease.", "area", "shoal_service")
	objects   = gauge("shoal_objects", "Objects by state: stalled, failed, waiting or done.", "area", "kind", "state")
	omitted   = gauge("shoal_objects_omitted", "Objects past the limit, which have no series of their own.", "area", "kind")
	condition = gauge("shoal_object_condition", "1 if Ready, Reconciling or Stalled is true of the object's present spec.",
		"area", "kind", "object", "condition", "reason")
	featureGate = gauge("shoal_feature_gate", "Always 1, with the value in effect and where it comes from.", "gate", "value", "origin")
)

// states puts the worst first, so that those are the objects that stay within the limit.
var states = []kit.State{kit.StateStalled, kit.StateFailed, kit.StateWaiting, kit.StateDone}

func (s snapshot) exportAreas(out scrape) {
	for _, area := range s.areas {
		for i, service := range area.Services {
			if !service.Installed {
				continue
			}
			out.set(serviceUp, oneIf(service.Running), area.Declared.Name, service.Name)
			for _, kind := range area.Declared.Services[i].Kinds {
				s.exportKind(out, area.Declared.Name, kind, service.Objects)
			}
		}
	}
}

func (s snapshot) exportKind(out scrape, area string, kind areas.Kind, all []survey.Object) {
	byState := map[kit.State][]survey.Object{}
	for _, object := range all {
		if object.Kind == kind {
			state := object.Outcome().State
			byState[state] = append(byState[state], object)
		}
	}
	var worstFirst []survey.Object
	for _, state := range states {
		out.set(objects, float64(len(byState[state])), area, kind.Kind, string(state))
		worstFirst = append(worstFirst, byState[state]...)
	}
	shown := first(worstFirst, maxObjectsOfKind)
	out.set(omitted, float64(len(worstFirst)-len(shown)), area, kind.Kind)

	for _, object := range shown {
		outcome := object.Outcome()
		for name, holdsIn := range conditions {
			out.set(condition, oneIf(slices.Contains(holdsIn, outcome.State)), area, kind.Kind, object.Key.String(), name, outcome.Reason)
		}
		if object.Rollout != nil {
			s.exportRollout(out, object)
		}
	}
}

var conditions = map[string][]kit.State{
	v1alpha1.ConditionReady:       {kit.StateDone},
	v1alpha1.ConditionReconciling: {kit.StateWaiting, kit.StateFailed},
	v1alpha1.ConditionStalled:     {kit.StateStalled},
}

func (s snapshot) exportGates(out scrape) {
	if s.features == nil {
		return
	}
	for _, gate := range first(s.features.Gates, maxGates) {
		out.set(featureGate, 1, gate.Name, gate.Value, string(gate.Origin))
	}
}

func first[T any](all []T, limit int) []T { return all[:min(len(all), limit)] }
