package kit

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

func tracer() trace.Tracer { return otel.Tracer("shoal.dev/shared/kit") }

// Phase starts a span for one part of a sync. Call the returned function when the part ends.
func Phase(ctx context.Context, name string) (context.Context, func()) {
	ctx, span := tracer().Start(ctx, name)
	return ctx, func() { span.End() }
}

// setUpTracing exports spans if OpenTelemetry's standard variables name an endpoint.
func setUpTracing(ctx context.Context, name string) (flush func(), err error) {
	otlp := func(setting string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+setting), os.Getenv("OTEL_EXPORTER_OTLP_"+setting))
	}
	if otlp("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(os.Getenv("OTEL_TRACES_EXPORTER"), "none") {
		return func() {}, nil
	}
	if strings.EqualFold(otlp("PROTOCOL"), "grpc") {
		return nil, fmt.Errorf("spans are sent over HTTP only: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and use the collector's port 4318")
	}

	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("set up tracing: %w", err)
	}
	origin, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", name), attribute.String("service.version", Version)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(origin))
	otel.SetTracerProvider(provider)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("tracing failed", "error", err) }))
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}
