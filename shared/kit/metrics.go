package kit

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/util/workqueue"
)

var secondsBuckets = []float64{.001, .005, .025, .1, .5, 2.5, 10, 60}

// The series of every service. A service registers its own with Prometheus' default registry.
var (
	syncSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "shoal_sync_duration_seconds", Help: "Time of one sync, by loop and result.", Buckets: secondsBuckets,
	}, []string{"loop", "result"})
	queueDepth = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "shoal_queue_depth", Help: "Keys that wait for a worker.",
	}, []string{"loop"})
	queueWait = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "shoal_queue_wait_seconds", Help: "Time that a key waited for a worker.", Buckets: secondsBuckets,
	}, []string{"loop"})
	apiRequests = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "shoal_api_requests_total", Help: "Requests to the API server, by method and status code.",
	}, []string{"method", "code"})
	leader = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "shoal_leader", Help: "1 on the replica that does the work.",
	})
	buildInfo = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "shoal_build_info", Help: "Always 1.",
	}, []string{"shoal_service", "version"})
)

// queueMetrics exports a work queue's depth and wait. The sync's own series cover the rest.
type queueMetrics struct{}

func (queueMetrics) NewDepthMetric(loop string) workqueue.GaugeMetric {
	return queueDepth.WithLabelValues(loop)
}

func (queueMetrics) NewLatencyMetric(loop string) workqueue.HistogramMetric {
	return queueWait.WithLabelValues(loop)
}

func (queueMetrics) NewAddsMetric(string) workqueue.CounterMetric           { return unexported{} }
func (queueMetrics) NewRetriesMetric(string) workqueue.CounterMetric        { return unexported{} }
func (queueMetrics) NewWorkDurationMetric(string) workqueue.HistogramMetric { return unexported{} }

func (queueMetrics) NewUnfinishedWorkSecondsMetric(string) workqueue.SettableGaugeMetric {
	return unexported{}
}

func (queueMetrics) NewLongestRunningProcessorSecondsMetric(string) workqueue.SettableGaugeMetric {
	return unexported{}
}

type unexported struct{}

func (unexported) Inc()            {}
func (unexported) Set(float64)     {}
func (unexported) Observe(float64) {}
