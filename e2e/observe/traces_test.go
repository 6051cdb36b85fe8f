package observe_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
)

type span struct {
	name, trace, id, parent string
	// attributes include those of the process.
	attributes map[string]string
}

// receiver is an OTLP/HTTP collector on loopback.
type receiver struct {
	url   string
	mu    sync.Mutex
	spans []span
}

func startReceiver(t *testing.T) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "/v1/traces", request.URL.Path)
		// An export request has the same wire format, and its own package needs gRPC.
		var traces tracepb.TracesData
		if body, err := io.ReadAll(request.Body); err == nil && assert.NoError(t, proto.Unmarshal(body, &traces)) {
			r.add(&traces)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// values are the chart values that send a service's spans here.
func (r *receiver) values() []string {
	return []string{fmt.Sprintf(`--set-json=global.env=[{"name":"OTEL_EXPORTER_OTLP_ENDPOINT","value":%q},{"name":"OTEL_BSP_SCHEDULE_DELAY","value":"200"}]`, r.url)}
}

func (r *receiver) add(traces *tracepb.TracesData) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, process := range traces.ResourceSpans {
		for _, scope := range process.ScopeSpans {
			for _, s := range scope.Spans {
				attributes := map[string]string{}
				for _, attribute := range slices.Concat(process.Resource.Attributes, s.Attributes) {
					if attributes[attribute.Key] = attribute.Value.GetStringValue(); attributes[attribute.Key] == "" {
						attributes[attribute.Key] = fmt.Sprint(attribute.Value.GetIntValue())
					}
				}
				r.spans = append(r.spans, span{s.Name, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId), attributes})
			}
		}
	}
}

func (r *receiver) where(matches func(span) bool) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s span) bool { return !matches(s) })
}

// assertHaltIsTraced finds the sync that wrote the halt, and the log line that announced it.
func (r *receiver) assertHaltIsTraced(t *assert.CollectT, c *testkit.Cluster, rollout *v1alpha1.RuntimeRollout) {
	byID := map[string]span{}
	for _, s := range r.where(func(s span) bool { return s.attributes["shoal.reason"] == "Halted" }) {
		byID[s.id] = s
	}
	writes := r.where(func(s span) bool {
		return s.attributes["url.path"] == "/apis/shoal.dev/v1alpha1/runtimerollouts/gvisor/status" &&
			s.attributes["http.response.status_code"] == "200" && byID[s.parent].trace == s.trace
	})
	require.NotEmpty(t, writes, "no status write beneath a halted sync")
	halt := byID[writes[0].parent]
	assert.Equal(t, "sync RuntimeRollout", halt.name)
	assert.Subset(t, halt.attributes, map[string]string{
		"service.name": engine, "shoal.object.uid": string(rollout.UID), "shoal.object.generation": fmt.Sprint(rollout.Generation),
	})
	assert.Regexp(t, `"reason":"Halted".*"trace_id":"`+halt.trace+`","span_id":"`+halt.id+`"`, c.LogTails(c.Namespace+"_"+engine+"-*", 200))
}
