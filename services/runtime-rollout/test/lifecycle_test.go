package test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
)

func TestLifeCycle(t *testing.T) {
	t.Parallel()
	inParallel(t, map[string]func(*testing.T, *testkit.Cluster){
		"install, upgrade and uninstall":                installUpgradeUninstall,
		"a bad payload stops at one node":               badPayloadStopsAtOneNode,
		"a pause holds the rollout":                     pauseHoldsTheRollout,
		"deletion waits for sandboxes":                  deletionWaitsForSandboxes,
		"deletion in the middle of an install":          deletionMidInstall,
		"an orphaned runtime is adopted again":          orphanedRuntimeIsAdoptedAgain,
		"two rollouts share nodes":                      twoRolloutsShareNodes,
		"a class follows its spec, and touches no node": classFollowsItsSpec,
		"the user's text reaches the node unchanged":    textStaysText,
	})
}

func installUpgradeUninstall(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 3)
	node := p.nodes[0]
	before := p.files(node)
	first := p.install().Status
	assert.Equal(t, v1alpha1.NodeCounts{Selected: 3, Updated: 3, Available: 3}, first.Nodes)
	assert.Equal(t, []v1alpha1.RevisionCount{{Revision: first.Revision, Image: imageV1, Nodes: 3}}, first.Revisions)
	assert.Contains(t, p.host(node).Handlers(), p.name)

	sandbox := p.startSandbox(node)
	p.edit(withImage(imageV2))
	second := p.ready().Status
	assert.NotEqual(t, first.Revision, second.Revision)
	assert.Equal(t, second.Revision, testkit.Get[*corev1.Node](c, node).Labels[v1alpha1.RevisionLabelPrefix+p.name])
	assert.Equal(t, corev1.PodRunning, testkit.Get[*corev1.Pod](c, sandbox).Status.Phase)

	testkit.Delete[*corev1.Pod](c, sandbox)
	p.uninstall()
	p.assertNothingLeft()
	assert.Equal(t, before, p.files(node))
}

func badPayloadStopsAtOneNode(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 3)
	good := p.install().Status.Revision
	restarts := p.host(p.nodes[1]).Restarts()

	p.edit(withImage(imageHangs))
	assert.Contains(t, p.reason("Halted"), p.nodes[0])
	status := testkit.Get[*rollout](c, p.name).Status
	require.Len(t, status.FailedNodes, 1)
	assert.Contains(t, status.FailedNodes[0].Message, "containerd")
	assert.Contains(t, p.host(p.nodes[0]).Handlers(), p.name, "the old revision is back")
	assert.Equal(t, restarts, p.host(p.nodes[1]).Restarts())
	assert.Len(t, p.nodePods(), 1, "the failed pod stays for its logs")
	c.Eventually(func(t *assert.CollectT) {
		assert.True(t, slices.ContainsFunc(testkit.List[*corev1.Event](c, "default", ""), func(event *corev1.Event) bool {
			return event.Reason == "NodeFailed" && strings.HasPrefix(event.Message, p.nodes[0])
		}))
	})

	p.edit(withImage(imageV1))
	assert.Equal(t, good, p.ready().Status.Revision)
	assert.Equal(t, restarts, p.host(p.nodes[1]).Restarts(), "a rollback touches only the node that was touched")
}

func pauseHoldsTheRollout(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 2)
	p.create(func(s *spec) { s.Strategy.Paused = true })
	assert.Contains(t, p.reason("Paused"), "0 of 2")
	assert.Empty(t, p.nodePods())
	p.edit(func(s *spec) { s.Strategy.Paused = false })
	assert.EqualValues(t, 2, p.ready().Status.Nodes.Updated)
}

func deletionWaitsForSandboxes(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 2)
	p.install()
	sandbox := p.startSandbox(p.nodes[0])

	testkit.Delete[*rollout](c, p.name)
	assert.Contains(t, p.reason("WaitingForSandboxes"), sandbox)
	p.waitServes(p.nodes[0], false)
	p.counts(func(counts v1alpha1.NodeCounts) bool { return counts.Removing == 1 })
	assert.Contains(t, p.host(p.nodes[0]).Handlers(), p.name)

	// A pod that has finished holds nothing up.
	c.Kubelet.Kill(testkit.Get[*corev1.Pod](c, sandbox))
	testkit.WaitGone[*rollout](c, p.name)
	p.assertNothingLeft()
}

func deletionMidInstall(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 3)
	before := p.files(p.nodes[0])
	c.Kubelet.Hold(p.nodes[1])
	p.create()
	testkit.WaitFor(c, p.nodes[1], func(node *corev1.Node) bool { return p.recordOn(node).Work != nil })

	testkit.Delete[*rollout](c, p.name)
	c.Must(c.Kubelet.RemoveNode(c.Context(), p.nodes[1]))
	testkit.WaitGone[*rollout](c, p.name)
	p.assertNothingLeft()
	assert.Equal(t, before, p.files(p.nodes[0]))
}

func orphanedRuntimeIsAdoptedAgain(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	p.install(func(s *spec) { s.DeletionPolicy = v1alpha1.DeletionOrphan })
	files, restarts := p.files(p.nodes[0]), p.host(p.nodes[0]).Restarts()

	p.uninstall()
	assert.Equal(t, files, p.files(p.nodes[0]))
	p.startSandbox(p.nodes[0])

	p.install()
	assert.Equal(t, restarts, p.host(p.nodes[0]).Restarts())
}

func twoRolloutsShareNodes(t *testing.T, c *testkit.Cluster) {
	p, other := newPool(c, 2), newPool(c, 0)
	before := p.files(p.nodes[0])
	c.Kubelet.Hold(p.nodes...)
	p.create()
	p.counts(func(counts v1alpha1.NodeCounts) bool { return counts.Working == 1 })
	other.create(func(s *spec) { s.NodeSelector = p.rollout().Spec.NodeSelector })
	other.counts(func(counts v1alpha1.NodeCounts) bool { return counts.Working == 1 })
	assert.NotEqual(t, p.nodePods()[0].Spec.NodeName, other.nodePods()[0].Spec.NodeName)

	c.Kubelet.Release(p.nodes...)
	p.ready()
	other.ready()
	p.uninstall()
	assert.Contains(t, p.host(p.nodes[0]).Handlers(), other.name)
	other.uninstall()
	assert.Equal(t, before, p.files(p.nodes[0]))
}

func classFollowsItsSpec(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	revision := p.install().Status.Revision
	sandbox := p.startSandbox(p.nodes[0])
	renamed := v1alpha1.RuntimeClass{
		Name: p.name + "-gpu", Handler: p.name,
		Overhead:     corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("160Mi")},
		Tolerations:  []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}},
		NodeSelector: map[string]string{"gpu": "true"},
	}
	p.edit(func(s *spec) { s.RuntimeClasses[0] = renamed })
	assert.Equal(t, revision, p.ready().Status.Revision)

	class := testkit.Get[*nodev1.RuntimeClass](c, renamed.Name)
	assert.Equal(t, "160Mi", class.Overhead.PodFixed.Memory().String())
	assert.Equal(t, &nodev1.Scheduling{
		NodeSelector: map[string]string{"gpu": "true", v1alpha1.HandlerLabel(p.name): "true"}, Tolerations: renamed.Tolerations,
	}, class.Scheduling)

	assert.True(t, testkit.Exists[*nodev1.RuntimeClass](c, p.name), "a dropped class stays while a pod uses it")
	testkit.Delete[*corev1.Pod](c, sandbox)
	testkit.WaitGone[*nodev1.RuntimeClass](c, p.name)
}

func textStaysText(t *testing.T, c *testkit.Cluster) {
	const text = "note = \"$(NODE_NAME) costs $$5 \\\" <b>\"\r\n"
	p := newPool(c, 1)
	p.install(func(s *spec) { s.Handlers[0].Config = text })
	assert.Contains(t, slices.Collect(maps.Values(p.files(p.nodes[0]))), text)
}
