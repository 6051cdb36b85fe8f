package testkit

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
)

func waitTaint(c *Cluster, name, key string) {
	c.T.Helper()
	WaitFor(c, name, func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	})
}

func waitUsable(c *Cluster, name string) *corev1.Node {
	c.T.Helper()
	return WaitFor(c, name, func(node *corev1.Node) bool { return cluster.IsReady(node) && len(node.Spec.Taints) == 0 })
}

func testNodes(t *testing.T, c *Cluster) {
	c.Apply("{apiVersion: v1, kind: Node, metadata: {name: by-hand, labels: {kubernetes.io/arch: arm64}}}")
	byHand := waitUsable(c, "by-hand")
	assert.Equal(t, "arm64", byHand.Status.NodeInfo.Architecture)
	assert.Equal(t, "linux", byHand.Labels[corev1.LabelOSStable])
	assert.Contains(t, byHand.Status.NodeInfo.ContainerRuntimeVersion, "containerd://2.")

	const name = "old"
	c.Kubelet.Hold(name)
	c.AddNodes(simnode.Node{Name: name, Host: simhost.Options{Version: "1.6.20"}})
	first := Get[*corev1.Node](c, name)
	assert.Equal(t, "containerd://1.6.20", first.Status.NodeInfo.ContainerRuntimeVersion)
	assert.Empty(t, first.Status.RuntimeHandlers)
	assert.Contains(t, first.Labels, "node-role.kubernetes.io/worker")

	key := runPod(c, "held", "nodeName: old, restartPolicy: Never, containers: [{name: c, image: i, command: [/sh, -c, sleep 600]}]")
	waitWaiting(c, key, "ContainerCreating")
	c.Kubelet.Release(name)
	waitPhase(c, key, corev1.PodRunning)

	file := filepath.Join(c.Kubelet.Root(name), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	c.Must(c.Kubelet.Reboot(c.Context(), name))
	waitPhase(c, key, corev1.PodFailed)
	rebooted := Get[*corev1.Node](c, name).Status.NodeInfo
	assert.NotEqual(t, first.Status.NodeInfo.BootID, rebooted.BootID)
	assert.Equal(t, first.Status.NodeInfo.MachineID, rebooted.MachineID)
	assert.FileExists(t, file)

	c.Must(c.Kubelet.Reimage(c.Context(), name))
	assert.NotEqual(t, rebooted.MachineID, Get[*corev1.Node](c, name).Status.NodeInfo.MachineID)
	assert.NoFileExists(t, file)

	c.Must(c.Kubelet.SetReady(c.Context(), name, corev1.ConditionUnknown))
	waitTaint(c, name, corev1.TaintNodeUnreachable)
	c.Must(c.Kubelet.SetReady(c.Context(), name, corev1.ConditionTrue))
	waitUsable(c, name)

	c.Must(c.Kubelet.RemoveNode(c.Context(), name))
	assert.NoDirExists(t, c.Kubelet.Root(name))
}

func testDeadRuntime(t *testing.T, c *Cluster) {
	const name = "broken"
	c.AddNodes(simnode.Node{Name: name})
	host := c.Kubelet.Host(name)
	require.NoError(t, os.WriteFile(host.ConfigFile(), []byte("[not toml"), 0o600))
	require.Error(t, host.Restart())
	key := runPod(c, "stranded", "nodeName: broken, containers: [{name: c, image: i}]")
	waitTaint(c, name, corev1.TaintNodeNotReady)
	assert.Empty(t, Get[*corev1.Pod](c, key).Status.ContainerStatuses)

	require.NoError(t, os.Remove(host.ConfigFile()))
	require.NoError(t, host.Restart())
	waitUsable(c, name)
	waitPhase(c, key, corev1.PodRunning)
}
