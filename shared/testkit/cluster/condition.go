package cluster

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/v1alpha1"
)

// Health reads observedGeneration and the conditions from an object of any kind. What it lacks stays zero.
func Health(object Object) v1alpha1.Health {
	var view struct{ Status v1alpha1.Health }
	if text, err := json.Marshal(object); err == nil {
		_ = json.Unmarshal(text, &view) // A status of another shape has no health to read.
	}
	return view.Status
}

// Condition returns a condition of an object of any kind, or nil if it is absent or describes an older generation.
func Condition(object Object, kind string) *metav1.Condition {
	condition := meta.FindStatusCondition(Health(object).Conditions, kind)
	if condition != nil && condition.ObservedGeneration != 0 && condition.ObservedGeneration != object.GetGeneration() {
		return nil
	}
	return condition
}

// IsReady says whether an object is Ready at its present generation.
func IsReady[T Object](object T) bool {
	ready := Condition(object, v1alpha1.ConditionReady)
	return ready != nil && ready.Status == metav1.ConditionTrue
}
