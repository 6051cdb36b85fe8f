package test

import (
	"context"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
)

func TestFleet(t *testing.T) {
	t.Parallel()
	inParallel(t, map[string]func(*testing.T, *testkit.Cluster){
		"scale from zero":                         scaleFromZero,
		"a reimaged node is repaired":             reimagedNodeIsRepaired,
		"a reboot restarts nothing":               rebootRestartsNothing,
		"a deselected node is cleaned":            deselectedNodeIsCleaned,
		"one rollout serves every distribution":   mixedDistributions,
		"a node without KVM is skipped":           nodeWithoutKVMIsSkipped,
		"a silent node fails":                     silentNodeFails,
		"a drain respects disruption budgets":     drainRespectsBudgets,
		"a failed verification is rolled back":    failedVerificationIsRolledBack,
		"a skip label releases an absent node":    skipLabelReleasesAnAbsentNode,
		"an unreadable record is made good again": unreadableRecordIsMadeGood,
	})
}

func scaleFromZero(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 0)
	taint := corev1.Taint{Key: "example.com/" + p.name, Effect: corev1.TaintEffectNoSchedule}
	tainted := func(node *corev1.Node) bool { return slices.Contains(node.Spec.Taints, taint) }
	p.create(func(s *spec) { s.StartupTaints = []string{taint.Key} })
	p.reason("NoNodes")

	c.Kubelet.Hold(p.name + "-a")
	name := p.join(simnode.Node{Taints: []corev1.Taint{taint}, Labels: map[string]string{v1alpha1.HandlerLabel(p.name): "true"}})
	node := testkit.WaitFor(c, name, func(node *corev1.Node) bool { return p.recordOn(node).Work != nil })
	assert.True(t, tainted(node) && p.serves(node), "the taint and the pool's label stay during the install")

	c.Kubelet.Release(name)
	p.startSandbox(name)
	testkit.Edit(c, name, func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, taint) })
	testkit.WaitFor(c, name, func(node *corev1.Node) bool { return !tainted(node) })
}

func reimagedNodeIsRepaired(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	node := p.nodes[0]
	p.install()
	c.Kubelet.Hold(node)
	c.Must(c.Kubelet.Reimage(c.Context(), node))
	p.waitServes(node, false)
	c.Kubelet.Release(node)
	p.waitServes(node, true)
	assert.Contains(t, p.host(node).Handlers(), p.name)
}

func rebootRestartsNothing(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	node := p.nodes[0]
	p.install()
	before := p.recordOn(testkit.Get[*corev1.Node](c, node))
	c.Kubelet.Hold(node)
	c.Must(c.Kubelet.Reboot(c.Context(), node))
	restarts := p.host(node).Restarts()
	c.Kubelet.Release(node)
	testkit.WaitFor(c, node, func(node *corev1.Node) bool {
		assert.True(t, p.serves(node))
		return p.recordOn(node).Boot != before.Boot
	})
	assert.Equal(t, restarts, p.host(node).Restarts())
}

func deselectedNodeIsCleaned(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 2)
	node := p.nodes[1]
	before := p.files(node)
	p.install()
	sandbox := p.startSandbox(node)

	testkit.Edit(c, node, func(node *corev1.Node) { delete(node.Labels, poolLabel) })
	p.waitServes(node, false)
	assert.Contains(t, p.reason("WaitingForSandboxes"), sandbox)
	assert.Contains(t, p.host(node).Handlers(), p.name)

	testkit.Delete[*corev1.Pod](c, sandbox)
	assert.Equal(t, v1alpha1.NodeCounts{Selected: 1, Updated: 1, Available: 1}, p.ready().Status.Nodes)
	assert.Equal(t, before, p.files(node))
}

func mixedDistributions(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 0)
	for _, host := range []simhost.Options{
		{Version: "1.6.20"}, {NoConfig: true}, {Distribution: simhost.K3s}, {Distribution: simhost.RKE2},
		{Distribution: simhost.K0s}, {Distribution: simhost.MicroK8s}, {Distribution: simhost.CRIO},
	} {
		p.join(simnode.Node{Host: host})
	}
	status := p.install(func(s *spec) { s.Strategy.MaxUnavailable = ptr.To(intstr.FromInt(3)) }).Status
	assert.Empty(t, status.SkippedNodes)
	for _, node := range p.nodes {
		assert.Contains(t, p.host(node).Handlers(), p.name, node)
	}
	p.uninstall()
	p.assertNothingLeft()
}

func nodeWithoutKVMIsSkipped(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	c.Must(os.RemoveAll(p.host(p.nodes[0]).Path("/dev/kvm")))
	p.create(func(s *spec) { s.Host.RequireKVM = true })
	assert.Contains(t, p.reason("NoEligibleNodes"), "/dev/kvm")

	p.join(simnode.Node{Host: simhost.Options{KVM: true}})
	assert.Equal(t, v1alpha1.NodeCounts{Selected: 2, Updated: 1, Skipped: 1, Available: 1}, p.ready().Status.Nodes)
	p.uninstall()
	p.assertNothingLeft()
}

func silentNodeFails(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 2)
	node := p.nodes[0]
	c.Kubelet.Hold(node)
	p.create()
	p.counts(func(counts v1alpha1.NodeCounts) bool { return counts.Working == 1 })
	c.Must(c.Kubelet.SetReady(c.Context(), node, corev1.ConditionUnknown))
	assert.Contains(t, p.reason("Halted"), "NotReady")

	c.Must(c.Kubelet.RemoveNode(c.Context(), node))
	status := p.counts(func(counts v1alpha1.NodeCounts) bool { return counts.Selected == 1 }).Status
	assert.NotEmpty(t, status.Halt, "deleting the failed node lifts no halt")

	p.retry()
	p.waitServes(p.nodes[1], true)
}

func drainRespectsBudgets(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	node := p.nodes[0]
	p.install()
	sandbox := p.startSandbox(node)
	budget := testkit.Create(c, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: p.name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: ptr.To(intstr.FromInt(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: p.name}},
		},
	})
	testkit.WaitFor(c, "default/"+p.name, func(budget *policyv1.PodDisruptionBudget) bool { return budget.Status.CurrentHealthy == 1 })

	p.edit(func(s *spec) {
		s.Payload.Image, s.Strategy.Drain = imageV2, &v1alpha1.Drain{Force: true}
	})
	c.Eventually(func(t *assert.CollectT) { assert.Contains(t, p.reason("Draining"), "disruption budget "+p.name) })
	assert.True(t, testkit.Get[*corev1.Node](c, node).Spec.Unschedulable)
	assert.True(t, testkit.Exists[*corev1.Pod](c, sandbox))

	c.Must(c.Delete(c.Context(), budget))
	p.ready()
	assert.False(t, testkit.Exists[*corev1.Pod](c, sandbox))
	assert.False(t, testkit.Get[*corev1.Node](c, node).Spec.Unschedulable)
}

func failedVerificationIsRolledBack(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 2)
	image := "example.com/verify:" + p.name
	good := p.install(func(s *spec) { s.Strategy.Verification = &v1alpha1.Verification{Image: image} }).Status.Revision

	var once atomic.Bool
	c.Kubelet.SetBehavior(image, simnode.Behavior{Play: func(_ context.Context, pod *corev1.Pod) (int, string) {
		assert.Equal(t, "shoal-verify-"+p.name, *pod.Spec.RuntimeClassName)
		if once.Swap(true) {
			return 0, ""
		}
		return 3, "no network in the sandbox"
	}})
	p.edit(withImage(imageV2))
	assert.Contains(t, p.reason("Halted"), "no network in the sandbox")
	record := p.recordOn(testkit.WaitFor(c, p.nodes[0], p.serves))
	assert.Equal(t, good, record.Revision)
	require.NotNil(t, record.Failure)
	assert.Equal(t, "VerificationFailed", record.Failure.Reason)
}

func skipLabelReleasesAnAbsentNode(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	node := p.nodes[0]
	p.install()
	// The node takes a pod with it, which no kubelet will see off.
	c.Kubelet.Hold(node)
	p.edit(withImage(imageV2))
	c.Eventually(func(t *assert.CollectT) { assert.Len(t, p.nodePods(), 1) })
	c.Must(c.Kubelet.SetReady(c.Context(), node, corev1.ConditionUnknown))
	p.reason("Halted")
	testkit.Delete[*rollout](c, p.name)
	assert.Contains(t, p.reason("WaitingForNodes"), node)

	testkit.Edit(c, node, func(node *corev1.Node) { node.Labels[v1alpha1.SkipLabel] = "true" })
	testkit.WaitGone[*rollout](c, p.name)
	assert.Zero(t, p.recordOn(testkit.Get[*corev1.Node](c, node)))
	assert.Empty(t, p.nodePods())
}

func unreadableRecordIsMadeGood(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	node, key := p.nodes[0], v1alpha1.RecordAnnotationPrefix+p.name
	revision, restarts := p.install().Status.Revision, p.host(node).Restarts()
	testkit.Edit(c, node, func(node *corev1.Node) { node.Annotations[key] = "{not json" })
	testkit.WaitFor(c, node, func(node *corev1.Node) bool {
		return node.Annotations[key] != "{not json" && p.recordOn(node).Revision == revision
	})
	assert.Equal(t, restarts, p.host(node).Restarts())
}
