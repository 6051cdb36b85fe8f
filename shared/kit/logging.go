package kit

import (
	"context"
	"log/slog"
	"os"

	"go.opentelemetry.io/otel/trace"
	"k8s.io/klog/v2"
)

func setUpLogging(name string, level slog.Level) {
	logger := slog.New(syncHandler{slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})}).With("service", name)
	slog.SetDefault(logger)
	// client-go logs request bodies, Secrets too, at levels that this handler never reaches.
	klog.SetSlogLogger(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: max(level, slog.LevelInfo)})).With("service", name))
}

type logKey struct{}

func withLogKey(ctx context.Context, key Key) context.Context {
	return context.WithValue(ctx, logKey{}, key)
}

// syncHandler adds the object and the trace of the running sync to each line.
type syncHandler struct{ slog.Handler }

func (h syncHandler) Handle(ctx context.Context, record slog.Record) error {
	if key, syncing := ctx.Value(logKey{}).(Key); syncing {
		record.AddAttrs(slog.String("object", key.String()))
	}
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h syncHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return syncHandler{h.Handler.WithAttrs(attrs)}
}

func (h syncHandler) WithGroup(name string) slog.Handler {
	return syncHandler{h.Handler.WithGroup(name)}
}
