package kit

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"shoal.dev/shared/api/v1alpha1"
)

// Reconciler describes the work on a kind that has a status.
type Reconciler[T Object] struct {
	Objects *Store[T]
	// Sync gets a copy of the object, whose status it may change. The status is then written once, if it differs.
	Sync func(context.Context, T) Outcome
	// Record puts the outcome into the status. A type with a Health method needs none.
	Record func(T, Outcome)
	// Workers is 1 unless set.
	Workers int
	// StatusInterval is the least time between status writes that keep the state and the reason.
	StatusInterval time.Duration
}

// Controller is a running Reconciler.
type Controller[T Object] struct {
	*Loop
	service    *Service
	reconciler Reconciler[T]
	reported   sync.Map // Key to report
}

// report is what was last concluded about an object.
type report struct {
	state      State
	reason     string
	generation int64
	written    time.Time
}

// Reconcile syncs each object when it changes, and when it is woken.
func Reconcile[T Object](service *Service, reconciler Reconciler[T]) *Controller[T] {
	if reconciler.Record == nil {
		reconciler.Record = func(object T, outcome Outcome) {
			outcome.Record(any(object).(interface{ Health() *v1alpha1.Health }).Health(), object.GetGeneration())
		}
	}
	c := &Controller[T]{service: service, reconciler: reconciler}
	c.Loop = NewLoop(service, reconciler.Objects.kind.Kind, reconciler.Workers, c.sync)
	reconciler.Objects.OnChange(func(change Change[T]) {
		// Writing a failure into status must not cut its back-off short.
		last, _ := c.reported.Load(change.Key)
		if last, _ := last.(report); last.state != StateFailed || !onlyStatusChanged(change) {
			c.Wake(change.Key)
		}
	})
	return c
}

// WakeAll queues a sync of every object.
func (c *Controller[T]) WakeAll() {
	for _, object := range c.reconciler.Objects.List() {
		c.Wake(KeyOf(object))
	}
}

// WakeAllOn syncs every object whenever one of the caches changes.
func (c *Controller[T]) WakeAllOn(caches ...interface{ Notify(func()) }) {
	for _, cache := range caches {
		cache.Notify(c.WakeAll)
	}
}

func (c *Controller[T]) sync(ctx context.Context, key Key) Outcome {
	cached, found := c.reconciler.Objects.Get(key.Namespace, key.Name)
	if !found || released(cached) {
		c.reported.Delete(key)
		return Done("Gone", "")
	}
	trace.SpanFromContext(ctx).SetAttributes(
		attribute.String("shoal.object.uid", string(cached.GetUID())),
		attribute.Int64("shoal.object.generation", cached.GetGeneration()))

	object := Copy(cached)
	outcome := guarded(ctx, func() Outcome {
		if cause, unreadable := object.GetAnnotations()[unreadableAnnotation]; unreadable {
			return Stalled("InvalidSpec", "the spec can't be read, so nothing is done until it is corrected: %s", cause)
		}
		return c.reconciler.Sync(ctx, object)
	})
	if released(object) || outcome.State == StateFailed && passing(ctx, outcome.err) {
		return outcome
	}
	c.reconciler.Record(object, outcome)
	return c.publish(ctx, cached, object, outcome)
}

// publish writes the status if it has changed, and announces a new state or reason.
func (c *Controller[T]) publish(ctx context.Context, cached, object T, outcome Outcome) Outcome {
	if equality.Semantic.DeepEqual(statusOf(cached), statusOf(object)) {
		return outcome
	}
	stored, _ := c.reported.Load(KeyOf(object))
	last, _ := stored.(report)
	turned := last.state != outcome.State || last.reason != outcome.Reason
	if wait := time.Until(last.written.Add(c.reconciler.StatusInterval)); wait > 0 && !turned && last.generation == object.GetGeneration() {
		return outcome.RecheckAfter(wait)
	}

	c.reported.Store(KeyOf(object), report{outcome.State, outcome.Reason, object.GetGeneration(), time.Now()})
	if _, err := c.reconciler.Objects.UpdateStatus(ctx, object); apierrors.IsNotFound(err) {
		return outcome
	} else if err != nil {
		c.reported.Store(KeyOf(object), last)
		return outcome.Retry(fmt.Errorf("write status: %w", err))
	}
	if turned {
		slog.InfoContext(ctx, outcome.Message, "result", outcome.State, "reason", outcome.Reason)
		if outcome.State == StateStalled || outcome.State == StateFailed {
			c.service.Warn(object, outcome.Reason, outcome.Message)
		} else {
			c.service.Event(object, outcome.Reason, outcome.Message)
		}
	}
	return outcome
}

func statusOf(object Object) any {
	return reflect.ValueOf(object).Elem().FieldByName("Status").Interface()
}

func onlyStatusChanged[T Object](change Change[T]) bool {
	old, next := change.Old, change.New
	return !reflect.ValueOf(old).IsNil() && !reflect.ValueOf(next).IsNil() &&
		old.GetUID() == next.GetUID() && old.GetGeneration() == next.GetGeneration() &&
		maps.Equal(old.GetAnnotations(), next.GetAnnotations()) && maps.Equal(old.GetLabels(), next.GetLabels())
}
