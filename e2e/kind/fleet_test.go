//go:build kind

package kind_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/e2e/kindcluster"
	"shoal.dev/shared/api/v1alpha1"
)

func TestFleet(t *testing.T) {
	original := containerdConfig(t, cluster.Workers[0])
	installGVisor(t)
	_ = t.Run("drain keeps to a disruption budget", testDrain) &&
		t.Run("verification pod", testVerification) &&
		t.Run("unlabelled node", func(t *testing.T) { testUnlabel(t, original) })
}

func testDrain(t *testing.T) {
	labels := map[string]string{"app": "guarded"}
	_, err := cluster.Client.AppsV1().Deployments(metav1.NamespaceDefault).Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: cluster.SleepingPod(t, gVisor)},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	cluster.Cleanup(t, func() {
		cluster.Kubectl(t, "delete", "deployment,poddisruptionbudget", "guarded", "--cascade=foreground", "--ignore-not-found")
	})
	cluster.Kubectl(t, "create", "poddisruptionbudget", "guarded", "--selector=app=guarded", "--min-available=1")
	cluster.Kubectl(t, "rollout", "status", "deployment/guarded")
	pod := cluster.Pod(t, cluster.Kubectl(t, "get", "pods", "--selector=app=guarded", "--output=jsonpath={.items[0].metadata.name}"))
	node := cluster.Node(t, pod.Spec.NodeName)
	config := containerdConfig(t, node)

	patchRollout(t, gVisor, "{payload: {image: %q}, strategy: {drain: {pods: Sandboxed}}}", cluster.GVisorImage(t, "v2"))
	kindcluster.Eventually(t, "the drain is held up by the pod", func(t *assert.CollectT) {
		active := getRollout(t, gVisor).Status.ActiveNodes
		require.Len(t, active, 1)
		assert.Contains(t, active[0].Message, pod.Name)
		assert.True(t, cluster.NodeObject(t, node).Spec.Unschedulable)
	})
	assertUndisturbed(t, pod)
	assert.Equal(t, config, containerdConfig(t, node))

	cluster.Kubectl(t, "delete", "poddisruptionbudget", "guarded")
	awaitRollout(t, gVisor, v1alpha1.ConditionReady)
	assert.Empty(t, cluster.Kubectl(t, "get", "pod", pod.Name, "--ignore-not-found"), "the pod was evicted")
	for _, node := range cluster.Workers {
		assert.False(t, cluster.NodeObject(t, node).Spec.Unschedulable)
	}
	cluster.Kubectl(t, "rollout", "status", "deployment/guarded")
}

func testVerification(t *testing.T) {
	const patch = "{payload: {image: %q}, strategy: {drain: null, verification: {image: %q, command: [sh, -c, 'dmesg | grep %s']}}}"
	patchRollout(t, gVisor, patch, cluster.GVisorImage(t, "v1"), cluster.BusyboxImage(t), "Firecracker")
	_, failure := awaitHalt(t, gVisor)
	assert.Regexp(t, "(?i)verif", failure.Reason+failure.Message)

	patchRollout(t, gVisor, patch, cluster.GVisorImage(t, "v1"), cluster.BusyboxImage(t), "gVisor")
	awaitRollout(t, gVisor, v1alpha1.ConditionReady)
}

func testUnlabel(t *testing.T, originalConfig string) {
	node := cluster.Workers[0]
	cluster.Kubectl(t, "label", "node", node.Name, cluster.Workers[1].Name, "pool=sandboxes")
	t.Cleanup(func() { cluster.Kubectl(t, "label", "nodes", "--all", "pool-") })
	patchRollout(t, gVisor, "{nodeSelector: {matchLabels: {pool: sandboxes}}}")
	awaitRollout(t, gVisor, v1alpha1.ConditionReady)
	pod, config := startSandbox(t, "stays", node), containerdConfig(t, node)

	cluster.Kubectl(t, "label", "node", node.Name, "pool-")
	kindcluster.Eventually(t, "the node takes no new sandboxes", func(t *assert.CollectT) {
		assert.NotContains(t, cluster.NodeObject(t, node).Labels, v1alpha1.HandlerLabel("runsc"))
		assert.EqualValues(t, 1, getRollout(t, gVisor).Status.Nodes.Removing)
	})
	assertUndisturbed(t, pod)
	assert.Equal(t, config, containerdConfig(t, node))

	cluster.Kubectl(t, "delete", "pod", pod.Name)
	kindcluster.Eventually(t, "the runtime is off the node", func(t *assert.CollectT) {
		assert.Empty(t, shoalMarks(t, node))
	})
	assert.Equal(t, originalConfig, containerdConfig(t, node))
}
