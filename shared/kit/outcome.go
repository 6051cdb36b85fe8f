package kit

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/v1alpha1"
)

// State is how a sync ended.
type State string

// The states, which are also the values of the metrics' result label.
const (
	StateDone    State = "done"
	StateWaiting State = "waiting"
	StateStalled State = "stalled"
	StateFailed  State = "failed"
)

// ReasonRetrying is the reason of every failed sync.
const ReasonRetrying = "Retrying"

const maxMessageBytes = 4096

// Outcome is the result of a sync. Its message names the object, the field and the fix,
// and holds neither a secret value nor a clock.
type Outcome struct {
	State   State
	Reason  string
	Message string

	err     error
	recheck time.Duration
}

// Done means that the world is as the spec asks.
func Done(reason, format string, args ...any) Outcome {
	return newOutcome(StateDone, reason, format, args...)
}

// Waiting means that something is under way, and that a watch will wake the sync.
func Waiting(reason, format string, args ...any) Outcome {
	return newOutcome(StateWaiting, reason, format, args...)
}

// Stalled means that the user must change something.
func Stalled(reason, format string, args ...any) Outcome {
	return newOutcome(StateStalled, reason, format, args...)
}

// Failed means that the sync is tried again, with back-off.
func Failed(err error) Outcome {
	outcome := newOutcome(StateFailed, ReasonRetrying, "%v", err)
	if errors.Is(err, ErrNotOurs) {
		outcome = Stalled("NameTaken", "%v: delete or rename it", err)
	}
	return outcome.Retry(err)
}

// Retry keeps the outcome's conditions, and has the sync tried again with back-off. It is for
// causes that no watch reports, such as a quota.
func (o Outcome) Retry(err error) Outcome {
	o.err = err
	return o
}

// RecheckAfter also wakes the sync at a deadline. The earliest one counts, and zero means none.
func (o Outcome) RecheckAfter(delay time.Duration) Outcome {
	if delay > 0 && (o.recheck == 0 || delay < o.recheck) {
		o.recheck = delay
	}
	return o
}

// Record writes the outcome into a status, as Ready and as Reconciling or Stalled.
func (o Outcome) Record(health *v1alpha1.Health, generation int64) {
	health.ObservedGeneration = generation
	condition := func(kind string, status metav1.ConditionStatus) metav1.Condition {
		return metav1.Condition{Type: kind, Status: status, Reason: o.Reason, Message: o.Message, ObservedGeneration: generation}
	}
	ready := metav1.ConditionFalse
	if o.State == StateDone {
		ready = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&health.Conditions, condition(v1alpha1.ConditionReady, ready))
	for kind, holds := range map[string]bool{
		v1alpha1.ConditionReconciling: o.State == StateWaiting || o.State == StateFailed,
		v1alpha1.ConditionStalled:     o.State == StateStalled,
	} {
		if holds {
			meta.SetStatusCondition(&health.Conditions, condition(kind, metav1.ConditionTrue))
		} else {
			meta.RemoveStatusCondition(&health.Conditions, kind)
		}
	}
}

// OutcomeOf reads another object's status as an outcome. A status for an older spec is waiting.
func OutcomeOf(health *v1alpha1.Health, generation int64) Outcome {
	ready := meta.FindStatusCondition(health.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || health.ObservedGeneration != generation:
		return Waiting("NotObserved", "its controller has not yet seen the current spec")
	case ready.Status == metav1.ConditionTrue:
		return Done(ready.Reason, "%s", ready.Message)
	case meta.IsStatusConditionTrue(health.Conditions, v1alpha1.ConditionStalled):
		return Stalled(ready.Reason, "%s", ready.Message)
	}
	return Waiting(ready.Reason, "%s", ready.Message)
}

func newOutcome(state State, reason, format string, args ...any) Outcome {
	return Outcome{State: state, Reason: reason, Message: Truncate(fmt.Sprintf(format, args...), maxMessageBytes)}
}

// Truncate cuts text to at most limit bytes, between characters.
func Truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const ellipsis = "…"
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// Enumerate joins the first few names for a message, and counts the rest.
func Enumerate(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
