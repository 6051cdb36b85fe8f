package kit

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// observedTransport counts and traces API requests, and notes outages.
type observedTransport struct {
	api  *API
	next http.RoundTripper
}

func (t *observedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Watches and Lease renewals belong to no sync, and get no span.
	span := trace.SpanFromContext(request.Context())
	if span.IsRecording() {
		_, span = tracer().Start(request.Context(), request.Method, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
			attribute.String("http.request.method", request.Method),
			attribute.String("url.path", request.URL.Path)))
		defer span.End()
	}

	response, err := t.next.RoundTrip(request)
	code, outage := "error", !errors.Is(request.Context().Err(), context.Canceled)
	if err == nil {
		code, outage = strconv.Itoa(response.StatusCode), response.StatusCode >= http.StatusBadGateway
		span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	}
	if outage {
		t.api.lastOutage.Store(time.Now().UnixNano())
		span.SetStatus(codes.Error, code)
	}
	apiRequests.WithLabelValues(request.Method, code).Inc()
	return response, err
}

// WrappedRoundTripper lets client-go close the idle connections beneath.
func (t *observedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
