package survey

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Object is what all declared kinds have in common.
type Object struct {
	Kind areas.Kind
	Key  kit.Key
	// Owner is the object that this one was made for and that mirrors its status, as <Kind>/<name>.
	Owner      string
	Generation int64
	Created    time.Time
	Deleting   bool
	Health     v1alpha1.Health
	// Rollout is the whole status of a RuntimeRollout, and nil for other kinds.
	Rollout *v1alpha1.RuntimeRolloutStatus
}

// ReadObject reduces an object of a declared kind. A status of another shape, such as a replaced operator's, counts as none.
func ReadObject(kind areas.Kind, live *unstructured.Unstructured) Object {
	object := Object{
		Kind: kind, Key: kit.KeyOf(live), Owner: live.GetAnnotations()[v1alpha1.OwnerAnnotation],
		Generation: live.GetGeneration(), Created: live.GetCreationTimestamp().Time, Deleting: live.GetDeletionTimestamp() != nil,
	}
	status, _ := live.Object["status"].(map[string]any)
	if kind.GroupVersionKind() == v1alpha1.GroupVersion.WithKind("RuntimeRollout") {
		rollout := decode[v1alpha1.RuntimeRolloutStatus](status)
		object.Rollout, object.Health = &rollout, rollout.Health
	} else {
		object.Health = decode[v1alpha1.Health](status)
	}
	return object
}

func decode[T any](fields map[string]any) (value T) {
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &value) != nil {
		return *new(T)
	}
	return value
}

// String names the object for a message, such as "RuntimeRollout gvisor".
func (o Object) String() string { return o.Kind.Kind + " " + o.Key.String() }

// Observed says whether the status describes the present spec.
func (o Object) Observed() bool {
	return o.Health.ObservedGeneration == o.Generation && meta.FindStatusCondition(o.Health.Conditions, v1alpha1.ConditionReady) != nil
}

// Outcome is how the object's last sync ended. One whose present spec has had none is waiting.
func (o Object) Outcome() kit.Outcome {
	outcome := kit.OutcomeOf(&o.Health, o.Generation)
	if outcome.State == kit.StateWaiting && outcome.Reason == kit.ReasonRetrying {
		outcome.State = kit.StateFailed
	}
	return outcome
}

// Since is when the object became ready, stalled or busy, whichever it is.
func (o Object) Since() time.Time {
	for _, kind := range []string{v1alpha1.ConditionStalled, v1alpha1.ConditionReconciling, v1alpha1.ConditionReady} {
		if condition := meta.FindStatusCondition(o.Health.Conditions, kind); condition != nil {
			return condition.LastTransitionTime.Time
		}
	}
	return o.Created
}
