//go:build kind

package kind_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"shoal.dev/e2e/kindcluster"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/tools/workspace"
)

// This file has what the tests of any rollout need.

// applyGVisor applies an example file of the gVisor rollout, with only its image changed.
func applyGVisor(t *testing.T, file, image string) {
	var rollout v1alpha1.RuntimeRollout
	require.NoError(t, workspace.ReadYAML(file, &rollout))
	rollout.Spec.Payload.Image = image
	cluster.Apply(t, rollout)
}

func getRollout(t require.TestingT, name string) v1alpha1.RuntimeRollout {
	return kindcluster.Get[v1alpha1.RuntimeRollout](t, cluster, "/apis/shoal.dev/v1alpha1/runtimerollouts/"+name)
}

// patchRollout merges a fragment of YAML into a rollout's spec.
func patchRollout(t *testing.T, name, format string, args ...any) {
	cluster.Kubectl(t, "patch", "runtimerollout", name, "--type=merge", "--patch", "spec: "+fmt.Sprintf(format, args...))
}

func setSpec(t *testing.T, name string, spec v1alpha1.RuntimeRolloutSpec) {
	data, err := json.Marshal(spec)
	require.NoError(t, err)
	patchRollout(t, name, "%s", data)
}

// awaitRollout waits until a condition is true for the current spec.
func awaitRollout(t *testing.T, name, condition string) (rollout v1alpha1.RuntimeRollout) {
	t.Helper()
	kindcluster.Eventually(t, "rollout "+name+" is "+condition, func(t *assert.CollectT) {
		rollout = getRollout(t, name)
		assert.Equal(t, rollout.Generation, rollout.Status.ObservedGeneration)
		assert.True(t, meta.IsStatusConditionTrue(rollout.Status.Conditions, condition), "%+v", rollout.Status)
	})
	return rollout
}

// awaitHalt waits until a rollout has stalled on exactly one node.
func awaitHalt(t *testing.T, name string) (kindcluster.Node, v1alpha1.NodeNote) {
	t.Helper()
	failed := awaitRollout(t, name, v1alpha1.ConditionStalled).Status.FailedNodes
	require.Len(t, failed, 1)
	t.Logf("%s failed: %s: %s", failed[0].Name, failed[0].Reason, failed[0].Message)
	return cluster.Node(t, failed[0].Name), failed[0]
}

// assertUndisturbed checks that a pod still runs its first container, and answers.
func assertUndisturbed(t *testing.T, before corev1.Pod) {
	t.Helper()
	kindcluster.Eventually(t, "pod "+before.Name+" answers", func(t *assert.CollectT) {
		cluster.Kubectl(t, "exec", before.Name, "--", "true")
	})
	now := cluster.Pod(t, before.Name)
	assert.Equal(t, before.UID, now.UID)
	assert.Equal(t, before.Status.ContainerStatuses[0].ContainerID, now.Status.ContainerStatuses[0].ContainerID)
	assert.Zero(t, now.Status.ContainerStatuses[0].RestartCount)
}

// startSandbox starts a pod under the gvisor class, and checks whose kernel it sees.
func startSandbox(t *testing.T, name string, node kindcluster.Node) corev1.Pod {
	t.Helper()
	pod := cluster.StartPod(t, name, "gvisor", node)
	assert.Contains(t, cluster.Kubectl(t, "exec", name, "--", "dmesg"), "Starting gVisor")
	return pod
}

// containerdConfig is the name, mode, owner and content of each file of containerd's configuration.
func containerdConfig(t require.TestingT, node kindcluster.Node) string {
	return node.Shell(t, `find /etc/containerd -type f -print0 | sort -z | while read -rd '' file; do
		stat -c '==> %n %a %u:%g' "$file"; cat "$file"; done`)
}

// containerdRun changes each time that containerd is started.
func containerdRun(t require.TestingT, node kindcluster.Node) string {
	return node.Shell(t, "systemctl show --property=InvocationID containerd")
}

// hostFiles lists the places where an installer might leave something.
func hostFiles(t require.TestingT, node kindcluster.Node) string {
	return node.Shell(t, `{ find /etc/containerd /etc/systemd /opt /usr/local; find /etc /var/lib /run -maxdepth 3 -xdev -iname '*shoal*'; } | sort`)
}

// onEachNode maps the nodes' names to what read finds there.
func onEachNode(t require.TestingT, read func(require.TestingT, kindcluster.Node) string) map[string]string {
	found := map[string]string{}
	for _, node := range cluster.Nodes {
		found[node.Name] = read(t, node)
	}
	return found
}

// shoalMarks lists Shoal's labels and annotations on a node.
func shoalMarks(t require.TestingT, node kindcluster.Node) (keys []string) {
	object := cluster.NodeObject(t, node)
	for _, marks := range []map[string]string{object.Labels, object.Annotations} {
		for key := range marks {
			if strings.Contains(key, "shoal.dev/") {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// awaitHealthy waits until containerd runs and the node is Ready.
func awaitHealthy(t *testing.T, node kindcluster.Node) {
	t.Helper()
	kindcluster.Eventually(t, node.Name+" is healthy", func(t *assert.CollectT) {
		node.Shell(t, "systemctl is-active containerd")
		for _, condition := range cluster.NodeObject(t, node).Status.Conditions {
			if condition.Type == corev1.NodeReady {
				assert.Equal(t, corev1.ConditionTrue, condition.Status)
			}
		}
	})
}
