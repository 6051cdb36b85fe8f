package gauges

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

var (
	ready   = kit.Done("RolledOut", "done")
	stalled = kit.Stalled("Halted", "a node failed")
)

// gather maps each series, as name{label=value,...}, to its value.
func gather(t *testing.T, s snapshot) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(s.export))
	families, err := registry.Gather()
	require.NoError(t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			var labels []string
			for _, label := range metric.Label {
				labels = append(labels, label.GetName()+"="+label.GetValue())
			}
			series[family.GetName()+"{"+strings.Join(labels, ",")+"}"] = metric.Gauge.GetValue()
		}
	}
	return series
}

func object(kind, name string, outcome kit.Outcome) survey.Object {
	o := survey.Object{Kind: areas.Kind{Kind: kind}, Key: kit.Key{Name: name}, Generation: 1}
	outcome.Record(&o.Health, 1)
	return o
}

func holding(objects ...survey.Object) snapshot {
	declared := areas.Area{Name: "a", Services: []areas.Service{{Kinds: []areas.Kind{{Kind: "RuntimeRollout"}, {Kind: "KataConfig"}}}, {}}}
	return snapshot{now: time.Now(), areas: []survey.Area{{Declared: declared, Services: []survey.Service{
		{Name: "stopped", Installed: true, Objects: objects}, {Name: "absent"},
	}}}}
}

func pods(count int, class string, phase corev1.PodPhase) []sandbox {
	pod, _ := sandboxOf(&corev1.Pod{Spec: corev1.PodSpec{RuntimeClassName: &class}, Status: corev1.PodStatus{Phase: phase}})
	return slices.Repeat([]sandbox{pod}, count)
}

func TestStalledRollout(t *testing.T) {
	rollout := object("RuntimeRollout", "gvisor", stalled)
	failure := v1alpha1.NodeNote{Name: "node-2", Reason: "NoHandler"}
	rollout.Rollout = &v1alpha1.RuntimeRolloutStatus{
		Nodes:       v1alpha1.NodeCounts{Selected: 5, Updated: 1, Failed: 1, Pending: 3},
		Revisions:   []v1alpha1.RevisionCount{{Revision: "r1", Image: "gvisor:1", Nodes: 4}},
		FailedNodes: []v1alpha1.NodeNote{failure, failure},
	}
	s := holding(rollout)
	s.now = rollout.Since().Add(90 * time.Second)
	series := gather(t, s)
	assert.Subset(t, series, map[string]float64{
		"shoal_service_up{area=a,shoal_service=stopped}":                                                   0,
		"shoal_objects{area=a,kind=RuntimeRollout,state=stalled}":                                          1,
		"shoal_object_condition{area=a,condition=Stalled,kind=RuntimeRollout,object=gvisor,reason=Halted}": 1,
		"shoal_object_condition{area=a,condition=Ready,kind=RuntimeRollout,object=gvisor,reason=Halted}":   0,
		"shoal_rollout_nodes{rollout=gvisor,state=pending}":                                                3,
		"shoal_rollout_revision_nodes{image=gvisor:1,revision=r1,rollout=gvisor}":                          4,
		"shoal_rollout_node_failed{node=node-2,reason=NoHandler,rollout=gvisor}":                           1,
		"shoal_rollout_stalled_seconds{rollout=gvisor}":                                                    90,
	})
	assert.NotContains(t, series, "shoal_service_up{area=a,shoal_service=absent}")
}

// The original reported success for any KataConfig with a status.
func TestKataInstallationSucceedsOnlyWhenReady(t *testing.T) {
	edited, deleting := object("KataConfig", "k", ready), object("KataConfig", "k", ready)
	edited.Generation, deleting.Deleting = 2, true
	const name = "kata_config_installation_success{}"
	for _, unready := range []survey.Object{edited, deleting, object("KataConfig", "k", stalled), object("KataConfig", "k", kit.Waiting("Progressing", "")), object("RuntimeRollout", "r", ready)} {
		assert.Subset(t, gather(t, holding(unready)), map[string]float64{name: 0})
	}
	assert.Equal(t, 1.0, gather(t, holding(object("KataConfig", "k", ready)))[name])
}

// The original counted Pending pods as failed.
func TestRemotePods(t *testing.T) {
	assert.Subset(t, gather(t, snapshot{}), map[string]float64{"kata_remote_workload_failure_ratio{}": 0, "kata_remote_runtimeclass_available{}": 0})
	assert.Subset(t, gather(t, snapshot{classes: []string{remoteClass}, pods: slices.Concat(
		pods(4, remoteClass, corev1.PodPending), pods(3, remoteClass, corev1.PodRunning), pods(1, remoteClass, corev1.PodSucceeded),
		pods(2, remoteClass, corev1.PodFailed), pods(7, "deleted", corev1.PodFailed),
	)}), map[string]float64{
		"kata_total_remote_pods{}":                                          10,
		"kata_failed_remote_pods{}":                                         2,
		"kata_remote_workload_failure_ratio{}":                              20,
		"kata_remote_runtimeclass_available{}":                              1,
		"shoal_runtime_class_pods{phase=Pending,runtime_class=kata-remote}": 4,
		"shoal_runtime_class_pods{phase=Failed,runtime_class=(other)}":      7,
	})
	_, kept := sandboxOf(&corev1.Pod{})
	assert.False(t, kept)
}

func TestOperatorsFollowTheClusterVersionOperator(t *testing.T) {
	series := gather(t, snapshot{operators: []*configv1.ClusterOperator{{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: configv1.ClusterOperatorStatus{
		Versions: []configv1.OperandVersion{{Name: "operator", Version: "1"}},
		Conditions: []configv1.ClusterOperatorStatusCondition{
			{Type: "Available", Status: "Unknown", Reason: "NoData"}, {Type: "Degraded", Status: "True", Reason: "ServiceStopped"},
		},
	}}}})
	assert.Subset(t, series, map[string]float64{
		"cluster_operator_up{name=a,reason=NoData,version=1}":                          0,
		"cluster_operator_conditions{condition=Degraded,name=a,reason=ServiceStopped}": 1,
	})
	assert.NotContains(t, series, "cluster_operator_conditions{condition=Available,name=a,reason=NoData}")
}

func TestSeriesAreBoundedAndKeepTheWorst(t *testing.T) {
	crowded := func(size int) map[string]float64 {
		var status v1alpha1.RuntimeRolloutStatus
		var s snapshot
		var objects []survey.Object
		for i := range size {
			name := fmt.Sprint(i)
			status.FailedNodes = append(status.FailedNodes, v1alpha1.NodeNote{Name: name, Reason: strings.Repeat("é", size)})
			status.Revisions = append(status.Revisions, v1alpha1.RevisionCount{Revision: name})
			s.classes, s.pods = append(s.classes, name), append(s.pods, pods(1, name, corev1.PodPhase(name))...)
			objects = append(objects, object("RuntimeRollout", name, ready))
			objects[i].Rollout = &status
		}
		s.areas = holding(append(objects, object("RuntimeRollout", "last", stalled))...).areas
		return gather(t, s)
	}
	series := crowded(400)
	assert.Len(t, series, len(crowded(200)))
	assert.Subset(t, series, map[string]float64{
		"shoal_objects{area=a,kind=RuntimeRollout,state=done}":                                           400,
		"shoal_objects_omitted{area=a,kind=RuntimeRollout}":                                              301,
		"shoal_object_condition{area=a,condition=Stalled,kind=RuntimeRollout,object=last,reason=Halted}": 1,
	})
}
