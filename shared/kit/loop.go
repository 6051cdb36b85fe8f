package kit

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

// Loop syncs keys while this replica leads. No key is synced twice at once, and none is ever dropped.
type Loop struct {
	name    string
	workers int
	sync    func(context.Context, Key) Outcome
	queue   workqueue.TypedRateLimitingInterface[Key]
}

// NewLoop adds a loop to the service. The name goes into metrics and spans.
func NewLoop(service *Service, name string, workers int, sync func(context.Context, Key) Outcome) *Loop {
	loop := &Loop{name: name, workers: max(workers, 1), sync: sync}
	loop.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[Key](20*time.Millisecond, 30*time.Second),
		workqueue.TypedRateLimitingQueueConfig[Key]{Name: name, MetricsProvider: queueMetrics{}})
	service.loops = append(service.loops, loop)
	return loop
}

// Wake queues a sync of the key.
func (l *Loop) Wake(key Key) { l.queue.Add(key) }

// run returns once the context has ended and every worker has stopped.
func (l *Loop) run(ctx context.Context) {
	context.AfterFunc(ctx, l.queue.ShutDown)
	var workers sync.WaitGroup
	for range l.workers {
		workers.Go(func() {
			for {
				key, shutDown := l.queue.Get()
				if shutDown || ctx.Err() != nil {
					return
				}
				l.process(ctx, key)
			}
		})
	}
	workers.Wait()
}

func (l *Loop) process(ctx context.Context, key Key) {
	defer l.queue.Done(key)
	ctx, span := tracer().Start(withLogKey(ctx, key), "sync "+l.name, trace.WithAttributes(attribute.String("shoal.object.key", key.String())))
	defer span.End()

	start := time.Now()
	outcome := guarded(ctx, func() Outcome { return l.sync(ctx, key) })
	syncSeconds.WithLabelValues(l.name, string(outcome.State)).Observe(time.Since(start).Seconds())
	span.SetAttributes(attribute.String("shoal.result", string(outcome.State)), attribute.String("shoal.reason", outcome.Reason))
	slog.DebugContext(ctx, "synced", "result", outcome.State, "reason", outcome.Reason)

	if outcome.recheck > 0 {
		l.queue.AddAfter(key, outcome.recheck)
	}
	if outcome.err == nil {
		l.queue.Forget(key)
		return
	}
	l.queue.AddRateLimited(key)
	if !passing(ctx, outcome.err) {
		span.SetStatus(codes.Error, outcome.Message)
		slog.ErrorContext(ctx, "sync failed", "error", outcome.err)
	}
}

// passing says that an error is part of normal work: a lost race with another writer, or our own shutdown.
func passing(ctx context.Context, err error) bool {
	return apierrors.IsConflict(err) || ctx.Err() != nil
}

// guarded keeps one object that makes the sync panic from stopping the work on all others.
func guarded(ctx context.Context, sync func() Outcome) (outcome Outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(ctx, "sync panicked", "cause", cause, "stack", string(debug.Stack()))
			outcome = Failed(fmt.Errorf("internal error: %v", cause))
		}
	}()
	return sync()
}
