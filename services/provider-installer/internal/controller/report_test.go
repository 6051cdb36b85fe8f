package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// Fault 5.
func TestRecordMendsTheOriginalsConditions(t *testing.T) {
	provider := &providers.CoreProvider{}
	provider.Status.Conditions = []metav1.Condition{
		{Type: providers.ConditionPreflight, Status: metav1.ConditionTrue, LastTransitionTime: metav1.Now()},
		{Type: providers.ConditionInstalled, Status: metav1.ConditionFalse, Reason: "Install failed", LastTransitionTime: metav1.Now()},
	}
	record(provider, kit.Stalled(providers.ReasonFetch, "%20000s", "long"))
	assert.Empty(t, validation.ValidateConditions(provider.Status.Conditions, nil))
	assert.Equal(t, "Install failed", provider.Status.Conditions[1].Message)
}
