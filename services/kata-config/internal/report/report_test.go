package report

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

func TestInProgressIsFalseOnlyWhenDone(t *testing.T) {
	for _, test := range []struct {
		outcome           kit.Outcome
		settled, deleting bool
		reason            string
	}{
		{kit.Done("RolledOut", "done"), true, false, ""},
		{kit.Waiting("NoNodes", "none"), false, false, kataconfig.ReasonInstalling},
		{kit.Waiting(v1alpha1.ReasonRendering, "soon"), true, false, kataconfig.ReasonUpdating},
		{kit.Stalled("Halted", "broken"), true, false, kataconfig.ReasonFailed},
		{kit.Failed(errors.New("refused")), true, false, kataconfig.ReasonFailed},
		{kit.Done("Uninstalled", "gone"), true, true, kataconfig.ReasonUninstalling},
		{kit.Waiting("WaitingForSandboxes", "default/app"), true, true, kataconfig.ReasonBlocked},
	} {
		object := &kataconfig.KataConfig{}
		if test.deleting {
			object.DeletionTimestamp = &metav1.Time{}
		}
		Outcome(object, test.outcome, test.settled)
		progress := object.Status.Conditions[0]
		assert.Equal(t, test.reason, progress.Reason, test.outcome.Reason)
		assert.Equal(t, test.reason == "", progress.Status == metav1.ConditionFalse, test.outcome.Reason)
		assert.Equal(t, test.outcome.Reason == v1alpha1.ReasonRendering, object.Status.WaitingForMcoToStart)
	}
}

func TestBesideTheOriginalNothingIsSetThatItWouldErase(t *testing.T) {
	its := kataconfig.Condition{Type: kataconfig.ConditionInProgress, Status: metav1.ConditionFalse}
	object := &kataconfig.KataConfig{ObjectMeta: metav1.ObjectMeta{Generation: 3}, Status: kataconfig.Status{Conditions: []kataconfig.Condition{its}}}
	BesideOriginal(object, kit.Waiting("OriginalRunning", "still"))
	assert.Equal(t, its, object.Status.Conditions[0])
	assert.Zero(t, object.Status.ObservedGeneration)
	assert.Len(t, object.Status.Conditions, 3)
	for _, condition := range object.Status.Conditions {
		assert.Zero(t, condition.ObservedGeneration)
	}
}

func TestConfidentialIsNeverSilentlyWithoutEffect(t *testing.T) {
	object := &kataconfig.KataConfig{}
	Gates(object, &v1alpha1.FeatureSet{Gates: []v1alpha1.Gate{{Name: v1alpha1.GateConfidential, Value: "true"}}}, nil)
	assert.Equal(t, metav1.ConditionFalse, object.Status.Conditions[0].Status)
	assert.Contains(t, object.Status.Conditions[0].Message, "pods of the class kata are not confidential")
}
