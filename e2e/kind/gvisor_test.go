//go:build kind

package kind_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"shoal.dev/e2e/kindcluster"
	"shoal.dev/shared/api/v1alpha1"
)

const gVisor = "gvisor"

// installGVisor rolls the example out. When t ends it is deleted, and the nodes must be as they were.
func installGVisor(t *testing.T) {
	cluster.Install(t, "runtime-rollout")
	rollOutGVisor(t, cluster.Workspace.Path("services/runtime-rollout/examples/gvisor.yaml"), cluster.GVisorImage(t, "v1"))
}

func rollOutGVisor(t *testing.T, example, image string) {
	config, files := onEachNode(t, containerdConfig), onEachNode(t, hostFiles)
	cluster.Cleanup(t, func() {
		cluster.Kubectl(t, "delete", "runtimerollout", gVisor, "--ignore-not-found")
		assert.Equal(t, config, onEachNode(t, containerdConfig), "containerd's config is byte for byte the original")
		assert.Equal(t, files, onEachNode(t, hostFiles), "no file is left")
		for _, node := range cluster.Nodes {
			assert.Empty(t, shoalMarks(t, node))
		}
		assert.Empty(t, cluster.Kubectl(t, "get", "runtimeclass", gVisor, "--ignore-not-found"))
		kindcluster.Eventually(t, "no node pod is left", func(t *assert.CollectT) {
			assert.Empty(t, cluster.Kubectl(t, "get", "pods", "--namespace", kindcluster.NodeNamespace))
		})
	})
	applyGVisor(t, example, image)
	rollout := awaitRollout(t, gVisor, v1alpha1.ConditionReady)
	require.EqualValues(t, len(cluster.Workers), rollout.Status.Nodes.Updated)
}

func TestGVisorLifeCycle(t *testing.T) {
	controlPlane := containerdRun(t, cluster.Nodes[0])
	installGVisor(t)
	sandboxes := []corev1.Pod{startSandbox(t, "first", cluster.Workers[0]), startSandbox(t, "second", cluster.Workers[1])}
	assert.Equal(t, controlPlane, containerdRun(t, cluster.Nodes[0]), "a node whose taint isn't tolerated is left alone")

	// Each step starts from the state that the last one left, so none runs after a failure.
	step := func(name string, run func(*testing.T)) {
		passed := t.Run(name, func(t *testing.T) {
			run(t)
			for _, pod := range sandboxes {
				assertUndisturbed(t, pod)
			}
		})
		if !passed {
			t.FailNow()
		}
	}
	step("upgrade", testUpgrade)
	step("bad payload", testBadPayload)
	step("bad payload and killed agent", testKilledAgent)
	step("full disk", testFullDisk)
	step("wiped config", testWipedConfig)
	step("delete waits for sandboxes", testDeleteWaits)
}

func testUpgrade(t *testing.T) {
	old := getRollout(t, gVisor).Status.Revision
	patchRollout(t, gVisor, "{payload: {image: %q}}", cluster.GVisorImage(t, "v2"))
	revision := awaitRollout(t, gVisor, v1alpha1.ConditionReady).Status.Revision
	require.NotEqual(t, old, revision)

	for _, node := range cluster.Workers {
		assert.Equal(t, revision, cluster.NodeObject(t, node).Labels[v1alpha1.RevisionLabelPrefix+gVisor])
		assert.Equal(t, "v2", node.Shell(t, `cat "$1/VERSION"`, activeBundle(t, node)))
	}
	startSandbox(t, "after-upgrade", cluster.Workers[0])
}

func testDeleteWaits(t *testing.T) {
	config := onEachNode(t, containerdConfig)
	cluster.Kubectl(t, "delete", "runtimerollout", gVisor, "--wait=false")
	kindcluster.Eventually(t, "the rollout names the pods that it waits for", func(t *assert.CollectT) {
		status := getRollout(t, gVisor).Status
		require.Len(t, status.ActiveNodes, 2)
		assert.Contains(t, status.ActiveNodes[0].Message, "default/first")
		assert.Contains(t, status.ActiveNodes[1].Message, "default/second")
		assert.Contains(t, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady).Message, "default/first")
	})
	assert.Equal(t, config, onEachNode(t, containerdConfig))
}
