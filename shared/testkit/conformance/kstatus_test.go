package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/v1alpha1"
)

func TestCheckStatus(t *testing.T) {
	condition := func(kind string, status metav1.ConditionStatus) metav1.Condition {
		return metav1.Condition{Type: kind, Status: status, Reason: "Why", Message: "because", ObservedGeneration: 2}
	}
	ready, unready := condition("Ready", "True"), condition("Ready", "False")
	reconciling, stalled := condition("Reconciling", "True"), condition("Stalled", "True")
	health := func(observed int64, conditions ...metav1.Condition) v1alpha1.Health {
		return v1alpha1.Health{ObservedGeneration: observed, Conditions: conditions}
	}
	for _, sound := range []v1alpha1.Health{health(-1), health(2, ready), health(2, unready, reconciling), health(2, unready, stalled)} {
		assert.NoError(t, CheckStatus(sound, 2))
		assert.NoError(t, CheckStatus(sound, 3), "a status may lag")
	}
	for _, test := range []struct {
		health v1alpha1.Health
		fault  string
	}{
		{health(0), "reads as current"},
		{health(2), "reads as current"},
		{health(3), "ahead"},
		{health(1, ready), "differ"},
		{health(2, unready), "exactly one"},
		{health(2, ready, reconciling), "exactly one"},
		{health(2, unready, reconciling, stalled), "both"},
		{health(2, ready, condition("Stalled", "False")), "not true"},
		{health(2, metav1.Condition{Type: "Ready", Status: "True", ObservedGeneration: 2}), "lacks a reason"},
	} {
		assert.ErrorContains(t, CheckStatus(test.health, 2), test.fault)
	}
}
