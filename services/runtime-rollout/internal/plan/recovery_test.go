package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

func TestVerificationMayBeSwitchedOffMidTask(t *testing.T) {
	for stepsDone := range 2 {
		w := newWorld(1)
		w.rollout.Spec.Strategy.Verification = &v1alpha1.Verification{Image: "test"}
		w.sync()
		for range stepsDone {
			w.wave(plan.PodDone)
		}
		w.rollout.Spec.Strategy.Verification = nil
		assert.Len(t, w.finish(), 1-stepsDone, "no pod is left to verify with")
		assert.Equal(t, []string{"a", "b"}, served(w.nodes[0]))
	}
}

func TestATaskWhoseRevisionIsDeletedIsDropped(t *testing.T) {
	w := newWorld(1)
	w.sync()
	w.end(w.livePods()[0], plan.PodDone)
	w.retarget("v2")
	delete(w.revisions, "v1")
	w.finish()
	assert.Equal(t, "v2", w.installed["n000"])
}

func TestARefusedSpecHoldsNoDeletionUp(t *testing.T) {
	w := installedWorld(2)
	w.retarget("v2")
	w.wave(plan.PodUndone)
	w.refused = true
	w.attempts++
	require.NotEmpty(t, w.sync().Status.Halt, "a refused spec lifts no halt")

	w.delete()
	w.finish()
	assert.Empty(t, w.installed)
}

func TestANewNodeThatFailsTheTargetGetsTheLastGoodRevision(t *testing.T) {
	w := installedWorld(1)
	w.vanish(w.nodes[0])
	w.retarget("v2")
	node := w.joinPreset()
	w.wave(plan.PodUndone)
	w.finish()
	assert.Equal(t, "v1", w.installed[node.Name])
	assert.Empty(t, node.Taints)
	assert.NotEmpty(t, w.rollout.Status.Halt)
}

func TestABrokenNodeStaysFailedWhenItsRepairIsTurnedAway(t *testing.T) {
	w := installedWorld(3)
	w.rollout.Spec.Strategy.MaxFailed = ptr.To(intstr.FromInt(2))
	w.retarget("v2")
	w.wave(plan.PodDone)
	w.wave(plan.PodBroken)
	w.end(w.livePods()[0], plan.PodRejected)
	w.finish()
	assert.Equal(t, "RestoreFailed", firstReason(w.rollout.Status.FailedNodes))
	assert.Equal(t, "v1", w.rollout.Status.LastGoodRevision)
}

func TestFailuresOfJoiningNodesDoNotAddUp(t *testing.T) {
	w := installedWorld(4)
	w.rollout.Spec.Strategy.MaxFailed = ptr.To(intstr.FromInt(2))
	w.retarget("v2")
	w.wave(plan.PodDone)
	node := w.join()
	w.sync()
	w.setReady(node, corev1.ConditionUnknown)
	require.Len(t, w.sync().Status.FailedNodes, 1)
	w.vanish(node)

	w.wave(plan.PodUndone)
	assert.Empty(t, w.rollout.Status.Halt)
}

func TestATimedOutPodKeepsItsPlaceInTheWindow(t *testing.T) {
	w := newWorld(3)
	w.rollout.Spec.Strategy.MaxFailed = ptr.To(intstr.FromInt(2))
	w.wave(plan.PodDone)
	slow := w.livePods()[0]
	slow.State = plan.PodRunning
	w.pass(11 * time.Minute)
	w.sync()
	assert.Equal(t, []*plan.Pod{slow}, w.livePods())

	w.end(slow, plan.PodUndone)
	assert.Equal(t, [][]string{{"n002"}}, w.finish())
}

func TestATimeoutSaysHowFarThePodGot(t *testing.T) {
	for want, event := range map[string]func(*world){
		"its pod never started":        func(*world) {},
		"its pod could not be created": func(w *world) { w.deletePod(w.livePods()[0]) },
	} {
		w := newWorld(1)
		w.sync()
		event(w)
		w.pass(11 * time.Minute)
		assert.Contains(t, w.sync().Status.Halt, want)
	}
}

func TestABusyNodeIsAskedLessAndLessOften(t *testing.T) {
	w := installedWorld(1)
	w.delete()
	var waits []time.Duration
	for range 7 {
		w.wave(plan.PodBusy)
		next := w.sync()
		assert.Contains(t, next.Status.ActiveNodes[0].Message, "the cause")
		waits = append(waits, next.Recheck.Round(time.Second)/time.Second)
		w.pass(next.Recheck)
	}
	assert.Equal(t, []time.Duration{10, 20, 40, 80, 160, 300, 300}, waits)
	w.finish()
	assert.Empty(t, w.installed)
}

func TestAPresetLabelHoldsNoWorkUp(t *testing.T) {
	for want, next := range map[string]func(*world){
		"v1": func(w *world) { w.attempts++ },
		"":   func(w *world) { w.attempts++; w.nodes[0].Labels[poolLabel] = "no" },
	} {
		w := newWorld(0)
		w.useCommands()
		node := w.joinPreset()
		w.wave(plan.PodBroken)
		next(w)
		w.finish()
		assert.Equal(t, want, w.installed[node.Name])
	}
}

func TestAResultFromBeforeAReimageProvesNothing(t *testing.T) {
	w := newWorld(1)
	node := w.nodes[0]
	w.sync()
	w.end(w.livePods()[0], plan.PodDone)
	node.Machine, node.Boot = "new", "new"
	delete(w.installed, node.Name)
	w.sync()
	assert.Empty(t, served(node))

	w.finish()
	assert.Equal(t, "v1", w.installed[node.Name])
	assert.Equal(t, []string{"a", "b"}, served(node))
}
