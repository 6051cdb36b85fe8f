// Package gauges derives series from the cluster's objects. It keeps no values, so none outlives its object.
package gauges

import (
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

// maxLabelBytes bounds the label values that users choose.
const maxLabelBytes = 320

// snapshot is what one scrape sees.
type snapshot struct {
	now      time.Time
	areas    []survey.Area
	features *v1alpha1.FeatureSet
	classes  []string
	pods     []sandbox
	// operators is empty on OpenShift, whose cluster-version operator exports their series.
	operators []*configv1.ClusterOperator
}

// SetUp registers the series. Every replica exports them, whether it leads or not.
func SetUp(service *kit.Service) error {
	kit.Register(configv1.Install)
	var (
		surveyed       = survey.Watch(service)
		clusterVersion = survey.WatchClusterVersion(service)
		operators      = kit.Watch[*configv1.ClusterOperator](service, "clusteroperators", kit.Filter{Optional: true, Labels: kit.HasLabel(v1alpha1.ManagedByLabel)})
		features       = kit.Watch[*v1alpha1.FeatureSet](service, "featuresets", kit.Filter{Optional: true})
		pods           = kit.WatchAs(service, kit.NewClient[*corev1.Pod](service.API, "pods"), kit.Filter{Sparse: true}, sandboxOf)
		classes        = kit.WatchAs(service, kit.NewClient[*nodev1.RuntimeClass](service.API, "runtimeclasses"), kit.Filter{},
			func(class *nodev1.RuntimeClass) (string, bool) { return class.Name, true })
	)
	return prometheus.Register(collector(func(out scrape) {
		// An unfilled cache would pass for a cluster with nothing in it.
		if !service.Ready() {
			return
		}
		s := snapshot{now: time.Now(), classes: classes.List(), pods: pods.List()}
		s.areas = surveyed.Areas(s.now)
		s.features, _ = features.Get("", v1alpha1.FeatureSetName)
		if !clusterVersion.Served() {
			s.operators = operators.List()
		}
		s.export(out)
	}))
}

func (s snapshot) export(out scrape) {
	s.exportAreas(out)
	s.exportGates(out)
	s.exportOperators(out)
	s.exportKata(out, s.exportPods(out))
}

// collector describes no series in advance, which Prometheus calls unchecked.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

type scrape chan<- prometheus.Metric

func (out scrape) set(gauge *prometheus.Desc, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = kit.Truncate(label, maxLabelBytes)
	}
	out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
