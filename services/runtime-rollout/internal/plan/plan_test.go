package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

func installedWorld(nodes int) *world {
	w := newWorld(nodes)
	w.finish()
	w.pass(time.Hour)
	return w
}

func TestWindowGrowsWithVerifiedNodes(t *testing.T) {
	for name, test := range map[string]struct {
		nodes          int
		maxUnavailable *intstr.IntOrString
		waves          []int
	}{
		"a quarter by default":     {20, nil, []int{1, 2, 4, 5, 5, 3}},
		"never less than one node": {3, nil, []int{1, 1, 1}},
		"at most 50 by default":    {213, nil, []int{1, 2, 4, 8, 16, 32, 50, 50, 50}},
		"a number":                 {8, ptr.To(intstr.FromInt(3)), []int{1, 2, 3, 2}},
		"a percentage":             {15, ptr.To(intstr.FromString("100%")), []int{1, 2, 4, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(test.nodes)
			w.rollout.Spec.Strategy.MaxUnavailable = test.maxUnavailable
			var sizes []int
			for _, wave := range w.finish() {
				sizes = append(sizes, len(wave))
			}
			assert.Equal(t, test.waves, sizes)
			assert.Equal(t, "v1", w.rollout.Status.LastGoodRevision)
		})
	}
}

func TestASlowNodeHoldsNoOtherBack(t *testing.T) {
	w := newWorld(12)
	w.wave(plan.PodDone)
	w.end(w.livePods()[1], plan.PodDone)
	w.sync()
	assert.Len(t, w.livePods(), 3)
}

func TestFirstWaveHasOneNodeOfEachKind(t *testing.T) {
	w := newWorld(20)
	w.nodes[7].Group, w.nodes[8].Group, w.nodes[9].Group = "arm64 containerd 2", "arm64 containerd 2", "amd64 cri-o 1"
	assert.Equal(t, []string{"n000", "n007", "n009"}, w.wave(plan.PodDone))
}

func TestControlPlaneGoesLastAndOneAtATime(t *testing.T) {
	w := newWorld(5)
	w.rollout.Spec.Strategy.MaxUnavailable = ptr.To(intstr.FromString("100%"))
	w.nodes[0].Labels[controlPlaneLabel], w.nodes[1].Labels[controlPlaneLabel] = "", ""
	assert.Equal(t, [][]string{{"n002"}, {"n003", "n004"}, {"n000"}, {"n001"}}, w.finish())
}

func TestHaltOutlastsItsFailedNode(t *testing.T) {
	w := newWorld(100)
	w.wave(plan.PodUndone)
	assert.Equal(t, "the first amd64 containerd 2 node, n000, failed: the cause", w.rollout.Status.Halt)
	assert.Len(t, w.pods["n000"], 1, "the pod stays for its logs")

	w.vanish(w.nodes[0])
	assert.Empty(t, w.finish())
	assert.NotEmpty(t, w.rollout.Status.Halt)

	w.attempts++
	w.finish()
	assert.EqualValues(t, 99, w.rollout.Status.Nodes.Updated)
}

func TestFailuresAddUpAlsoWhenTheirNodesAreReplaced(t *testing.T) {
	w := newWorld(70)
	w.wave(plan.PodDone)
	for range 3 {
		require.Empty(t, w.rollout.Status.Halt)
		pod := w.livePods()[0]
		w.end(pod, plan.PodUndone)
		w.sync()
		w.vanish(w.nodes[slices.IndexFunc(w.nodes, func(n *plan.Node) bool { return n.Name == pod.Node })])
		w.sync()
	}
	assert.Contains(t, w.rollout.Status.Halt, "strategy.maxFailed (3)")
}

func TestWhatCountsAsAFailure(t *testing.T) {
	for name, test := range map[string]struct {
		event           func(*world, *plan.Node)
		failed, skipped string
	}{
		"the host check fails":        {skipped: "Cause", event: func(w *world, _ *plan.Node) { w.wave(plan.PodUnfit) }},
		"the kubelet rejects the pod": {skipped: "Cause", event: func(w *world, _ *plan.Node) { w.wave(plan.PodRejected) }},
		"the node vanishes":           {event: func(w *world, n *plan.Node) { w.vanish(n) }},
		"the node is scaled down": {skipped: "Leaving", event: func(w *world, n *plan.Node) {
			n.Leaving = true
			w.setReady(n, corev1.ConditionUnknown)
		}},
		"the kubelet restarts": {event: func(w *world, n *plan.Node) {
			w.setReady(n, corev1.ConditionFalse)
			w.pass(20 * time.Second)
		}},
		"the node stays NotReady": {failed: "NodeNotReady", event: func(w *world, n *plan.Node) {
			w.setReady(n, corev1.ConditionFalse)
			w.pass(time.Minute)
		}},
		"the node goes silent just after its install": {failed: "NodeNotReady", event: func(w *world, n *plan.Node) {
			w.wave(plan.PodDone)
			w.setReady(n, corev1.ConditionUnknown)
		}},
		"the pod takes too long": {failed: "TimedOut", event: func(w *world, _ *plan.Node) { w.pass(11 * time.Minute) }},
		"the API was down meanwhile": {event: func(w *world, _ *plan.Node) {
			w.pass(11 * time.Minute)
			w.lastOutage = w.now.Add(-time.Minute)
		}},
		"the pod is deleted": {event: func(w *world, _ *plan.Node) { w.deletePod(w.livePods()[0]) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(4)
			w.sync()
			test.event(w, w.nodes[0])
			status := w.sync().Status
			assert.Equal(t, test.failed, firstReason(status.FailedNodes))
			assert.Equal(t, test.skipped, firstReason(status.SkippedNodes))
			assert.Equal(t, test.failed != "", status.Halt != "")
		})
	}
}

func TestTheAgentsCauseReplacesNotReady(t *testing.T) {
	w := newWorld(2)
	w.sync()
	w.setReady(w.nodes[0], corev1.ConditionFalse)
	w.pass(time.Minute)
	assert.Contains(t, w.sync().Status.Halt, "went NotReady")

	w.setReady(w.nodes[0], corev1.ConditionTrue)
	w.wave(plan.PodUndone)
	assert.Contains(t, w.rollout.Status.Halt, "failed: the cause")
}

func TestAJoiningNodeThatWasCutOffIsServedWhenItIsBack(t *testing.T) {
	w := installedWorld(1)
	node := w.join()
	w.sync()
	w.setReady(node, corev1.ConditionUnknown)
	assert.Empty(t, w.sync().Status.Halt)

	w.setReady(node, corev1.ConditionTrue)
	w.finish()
	assert.Equal(t, v1alpha1.NodeCounts{Selected: 2, Updated: 2, Available: 2}, w.rollout.Status.Nodes)
}

func firstReason(notes []v1alpha1.NodeNote) string {
	if len(notes) == 0 {
		return ""
	}
	return notes[0].Reason
}

func TestNodesThatAreLeftAlone(t *testing.T) {
	w := newWorld(5)
	w.rollout.Spec.NodeSelector = &metav1.LabelSelector{}
	w.setReady(w.nodes[0], corev1.ConditionFalse)
	w.nodes[1].Labels[v1alpha1.SkipLabel] = "True"
	w.nodes[2].Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	w.nodes[3].Labels[corev1.LabelOSStable] = "windows"
	assert.Equal(t, [][]string{{"n004"}}, w.finish())
	assert.Equal(t, v1alpha1.NodeCounts{Selected: 4, Updated: 1, Skipped: 3, Available: 1}, w.rollout.Status.Nodes)

	w.rollout.Spec.NodeSelector = nil
	assert.EqualValues(t, 3, w.sync().Status.Nodes.Selected, "without a selector, the tainted node was not asked for")

	w.rollout.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	assert.Equal(t, [][]string{{"n002"}}, w.finish())
}

func TestJoiningNodesGetAProvenRevisionAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		before func(*world)
		want   string
	}{
		"when settled":              {func(*world) {}, "v1"},
		"while the first node runs": {func(w *world) { w.retarget("v2"); w.sync() }, "v1"},
		"once one node is verified": {func(w *world) { w.retarget("v2"); w.wave(plan.PodDone) }, "v2"},
		"in a halt":                 {func(w *world) { w.retarget("v2"); w.wave(plan.PodUndone) }, "v1"},
		"in a halt, after a restore from backup": {func(w *world) {
			w.retarget("v2")
			w.wave(plan.PodUndone)
			w.rollout.Status = v1alpha1.RuntimeRolloutStatus{}
		}, "v1"},
		"in a pause": {func(w *world) {
			w.retarget("v2")
			w.wave(plan.PodDone)
			w.rollout.Spec.Strategy.Paused = true
		}, "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := installedWorld(4)
			test.before(w)
			joined := []*plan.Node{w.join(), w.join(), w.join()}
			w.sync()
			for _, node := range joined {
				require.NotNil(t, workOn(node))
				assert.Equal(t, test.want, workOn(node).Revision)
			}
		})
	}
}

func TestAnOldNodeThatIsRelabelledWaitsForTheWindow(t *testing.T) {
	w := installedWorld(4)
	old := []*plan.Node{w.join(), w.join()}
	w.pass(time.Hour)
	assert.Equal(t, [][]string{{old[0].Name}, {old[1].Name}}, w.finish())
}

func TestAPresetLabelStaysOnlyBehindAStartupTaint(t *testing.T) {
	w := installedWorld(0)
	tainted, bare := w.join(), w.join()
	tainted.Taints = []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}
	for _, node := range w.nodes {
		node.Labels[v1alpha1.HandlerLabel("a")] = "true"
	}
	w.sync()
	assert.Equal(t, []string{"a"}, served(tainted))
	assert.NotEmpty(t, tainted.Taints)
	assert.Empty(t, served(bare))

	w.finish()
	assert.Empty(t, tainted.Taints)
	tainted.Taints = []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}
	assert.Empty(t, w.finish())
	assert.Empty(t, tainted.Taints, "a taint that comes back goes again")
}

func TestRolloutsShareANode(t *testing.T) {
	w := newWorld(1)
	node := w.nodes[0]
	node.Taints = []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}
	w.others = []plan.Peer{{Name: "other", Selector: labels.Everything(), StartupTaints: []string{startupTaint}}}
	node.Records = []plan.Record{{Rollout: "other", NodeRecord: v1alpha1.NodeRecord{Work: &v1alpha1.NodeWork{}}}}
	assert.Empty(t, w.finish(), "one at a time")

	node.Records[0].Work = nil
	assert.Len(t, w.finish(), 1)
	assert.NotEmpty(t, node.Taints, "the other still needs the taint")

	node.Records[0].Revision = "theirs"
	w.sync()
	assert.Empty(t, node.Taints)
}

func TestRepair(t *testing.T) {
	for name, test := range map[string]struct {
		event      func(*plan.Node)
		keepsLabel bool
	}{
		"a reboot":                  {func(n *plan.Node) { n.Boot = "new" }, true},
		"a new image":               {func(n *plan.Node) { n.Machine = "new" }, false},
		"a handler leaves the list": {func(n *plan.Node) { n.Handlers = []string{"a", "runc"} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := installedWorld(2)
			w.retarget("v2")
			w.rollout.Spec.Strategy.Paused = true
			node := w.nodes[1]
			test.event(node)
			w.sync()
			assert.Equal(t, test.keepsLabel, len(served(node)) > 0)

			assert.Equal(t, []string{node.Name}, w.wave(plan.PodDone))
			assert.Equal(t, "v1", w.installed[node.Name])
			assert.Equal(t, []string{"a", "b"}, served(node))
			w.pass(time.Hour)
			assert.Empty(t, w.finish(), "it is repaired once")
		})
	}
}

func TestAFailedUpgradeKeepsOrRegainsTheOldRevision(t *testing.T) {
	for state, repairs := range map[plan.PodState]int{plan.PodUndone: 0, plan.PodBroken: 1} {
		w := installedWorld(2)
		w.retarget("v2")
		w.wave(state)
		assert.Equal(t, repairs == 0, len(served(w.nodes[0])) > 0)
		assert.Len(t, w.finish(), repairs)
		assert.Equal(t, []string{"a", "b"}, served(w.nodes[0]))
		assert.Equal(t, "v1", w.installed["n000"])
		assert.NotEmpty(t, w.rollout.Status.Halt)
	}
}

func TestShrinkingWaitsForSandboxes(t *testing.T) {
	for name, test := range map[string]struct {
		shrink func(*world)
		labels []string
		after  string
	}{
		"a deselected node": {func(w *world) { w.nodes[0].Labels[poolLabel] = "no" }, nil, ""},
		"a dropped handler": {func(w *world) { w.retarget("v3") }, []string{"a"}, "v3"},
		"a deletion":        {(*world).delete, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := installedWorld(2)
			sandbox := w.startSandbox(w.nodes[0], "b")
			test.shrink(w)
			w.finish()
			assert.Equal(t, test.labels, served(w.nodes[0]))
			assert.Equal(t, "v1", w.installed["n000"])
			assert.Equal(t, []v1alpha1.NodeNote{{Name: "n000", Reason: "WaitingForSandboxes", Message: "waiting for " + sandbox}}, w.rollout.Status.ActiveNodes)

			w.endPod("n000", sandbox)
			w.finish()
			assert.Equal(t, test.after, w.installed["n000"])
		})
	}
}

func TestDrain(t *testing.T) {
	w := newWorld(2)
	drain := w.useDrain()
	w.nodes[1].Unschedulable = true
	w.occupants["n000"] = []plan.Occupant{{Namespace: "apps", Name: "web"}, {Namespace: "apps", Name: "bare", Unmanaged: true}}
	w.sync()
	assert.False(t, w.nodes[0].Unschedulable, "the image is pulled first")

	w.wave(plan.PodDone)
	assert.True(t, w.nodes[0].Unschedulable)
	assert.Equal(t, "waiting for apps/bare (it has no controller: set drain.force)", w.rollout.Status.ActiveNodes[0].Message)

	w.pass(time.Hour)
	assert.Equal(t, "DrainTimedOut", firstReason(w.sync().Status.FailedNodes))
	assert.False(t, w.nodes[0].Unschedulable)

	drain.Force = true
	w.attempts++
	w.finish()
	assert.EqualValues(t, 2, w.rollout.Status.Nodes.Updated)
	assert.False(t, w.nodes[0].Unschedulable)
	assert.True(t, w.nodes[1].Unschedulable, "a node that was cordoned stays so")
}

func TestAdoptionOnlyProbes(t *testing.T) {
	w := newWorld(2)
	w.useCommands()
	w.rollout.Spec.Adopt = &v1alpha1.Adoption{NodeLabels: map[string]string{"payload": "done"}}
	w.nodes[0].Labels["payload"], w.nodes[1].Labels["payload"], w.installed["n000"] = "done", "done", "v1"
	assert.Equal(t, [][]string{{"n000", "n001"}, {"n001"}, {"n001"}, {"n001"}}, w.finish(), "only the node whose label lied is installed")
	assert.NotContains(t, w.nodes[1].Labels, "payload", "a done label is cleared before its stage")

	w.delete()
	w.finish()
	assert.Equal(t, map[string]string{poolLabel: "yes"}, w.nodes[0].Labels)
}

func BenchmarkSettledPlan(b *testing.B) {
	w := installedWorld(5000)
	b.ReportAllocs()
	for b.Loop() {
		w.plan()
	}
}
