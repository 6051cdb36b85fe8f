//go:build kind

package kind_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/e2e/kindcluster"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/tools/release/archive"
)

// containerd 2 questions each shim as it starts, so a shim that never answers keeps it from starting.
const hangingShim = "never-answers/containerd-shim-runsc-v1"

// containerd 1 starts with any config that a bundle can give it, so its unit is made to hang in the same case.
const hangingUnit = `[Service]
ExecStartPre=/bin/sh -c 'if grep -rqs never-answers /etc/containerd; then exec sleep 600; fi'
`

var shimPath = regexp.MustCompile(`runtime_path = ["'](.*)/containerd-shim-runsc-v1["']`)

// activeBundle is the folder that containerd's config takes gVisor from.
func activeBundle(t *testing.T, node kindcluster.Node) string {
	match := shimPath.FindStringSubmatch(containerdConfig(t, node))
	require.NotNil(t, match, "the config on %s names no shim", node.Name)
	return match[1]
}

func isContainerd1(t *testing.T, node kindcluster.Node) bool {
	return strings.HasPrefix(cluster.NodeObject(t, node).Status.NodeInfo.ContainerRuntimeVersion, "containerd://1.")
}

// failUpgrade starts an upgrade that must fail on one node, be undone there, and touch no other.
// Then it restores the old spec.
func failUpgrade(t *testing.T, start func()) {
	good := getRollout(t, gVisor)
	config, runs := onEachNode(t, containerdConfig), onEachNode(t, containerdRun)
	start()

	node, _ := awaitHalt(t, gVisor)
	kindcluster.Eventually(t, "the config is as it was", func(t *assert.CollectT) {
		assert.Equal(t, config, onEachNode(t, containerdConfig))
	})
	awaitHealthy(t, node)
	runs[node.Name] = containerdRun(t, node)
	assert.Equal(t, runs, onEachNode(t, containerdRun), "no other node's containerd was restarted")

	setSpec(t, gVisor, good.Spec)
	assert.Equal(t, good.Status.Revision, awaitRollout(t, gVisor, v1alpha1.ConditionReady).Status.Revision)
	startSandbox(t, "after-failure", node)
}

func applyBadPayload(t *testing.T) {
	for _, node := range cluster.Workers {
		if isContainerd1(t, node) {
			const dropIn = "/run/systemd/system/containerd.service.d/hang.conf"
			node.WriteFile(t, dropIn, hangingUnit)
			node.Shell(t, "systemctl daemon-reload")
			t.Cleanup(func() { node.Shell(t, `rm "$1" && systemctl daemon-reload`, dropIn) })
		}
	}
	script := archive.File{Data: []byte("#!/bin/sh\nexec sleep 600\n"), Executable: true}
	spec := getRollout(t, gVisor).Spec
	spec.Payload.Image = cluster.ScriptImage(t, "bad-payload", archive.Files{"bundle/" + hangingShim: script, "bundle/runsc": script})
	spec.Handlers[0].Shim = hangingShim
	setSpec(t, gVisor, spec)
}

// awaitHang returns the node whose containerd is stuck on the bad payload.
func awaitHang(t *testing.T) (stuck kindcluster.Node) {
	kindcluster.Eventually(t, "a containerd hangs", func(t *assert.CollectT) {
		for _, stuck = range cluster.Workers {
			state := stuck.Shell(t, "systemctl show --value --property=ActiveState containerd")
			if state == "activating\n" && strings.Contains(containerdConfig(t, stuck), hangingShim) {
				return
			}
		}
		t.Errorf("none does")
	})
	return stuck
}

func testBadPayload(t *testing.T) {
	failUpgrade(t, func() {
		applyBadPayload(t)
		stuck := awaitHang(t)
		// The node may first fail as NotReady: the agent's report arrives only once containerd is back.
		kindcluster.Eventually(t, "the status gives the agent's cause", func(t *assert.CollectT) {
			failed := getRollout(t, gVisor).Status.FailedNodes
			require.Len(t, failed, 1)
			assert.Equal(t, stuck.Name, failed[0].Name)
			assert.Equal(t, "RuntimeDidNotStart", failed[0].Reason)
		})
	})
}

func testKilledAgent(t *testing.T) {
	failUpgrade(t, func() {
		applyBadPayload(t)
		stuck := awaitHang(t)
		pods := kindcluster.Get[corev1.PodList](t, cluster, "/api/v1/namespaces/"+kindcluster.NodeNamespace+"/pods")
		i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == stuck.Name && pod.Status.Phase != corev1.PodFailed && pod.DeletionTimestamp == nil
		})
		require.GreaterOrEqual(t, i, 0)
		require.Contains(t, signalPod(t, stuck, pods.Items[i], "STOP"), "agent")
		require.Contains(t, containerdConfig(t, stuck), hangingShim, "the agent must die before it undoes its change")
		signalPod(t, stuck, pods.Items[i], "KILL")
	})
}

// signalPod signals the processes in a pod's cgroup, but for its pause container, and returns their names.
// It goes round containerd, which is down.
func signalPod(t *testing.T, node kindcluster.Node, pod corev1.Pod, signal string) string {
	return node.Shell(t, `for file in $(grep -lsE "pod$1" /proc/[0-9]*/cgroup); do
		pid=$(basename "$(dirname "$file")") name=$(cat "${file%cgroup}comm") || continue
		if [ "$name" != pause ] && kill -s "$2" "$pid"; then echo "$name"; fi
	done`, strings.ReplaceAll(string(pod.UID), "-", "[-_]"), signal)
}

// testFullDisk puts a small, full file system beneath the bundles, so that the host's own disk is spared.
func testFullDisk(t *testing.T) {
	for _, node := range cluster.Workers {
		dir := path.Dir(path.Dir(activeBundle(t, node))) // A bundle is in <dir>/<rollout>/<revision>.
		node.Shell(t, `mkdir /run/disk
			mount -t tmpfs -o size="$(( $(du -sk "$1" | cut -f1) + 1024 ))k" disk /run/disk
			cp -a "$1/." /run/disk
			cat /dev/zero >/run/disk/.filler || true
			mount --bind /run/disk "$1"
			umount /run/disk && rmdir /run/disk`, dir)
		t.Cleanup(func() { node.Shell(t, `umount --lazy "$1"`, dir) })
	}
	old := getRollout(t, gVisor)
	config := onEachNode(t, containerdConfig)

	patchRollout(t, gVisor, "{payload: {image: %q}}", cluster.GVisorImage(t, "v3"))
	status := awaitRollout(t, gVisor, v1alpha1.ConditionStalled).Status
	assert.Equal(t, config, onEachNode(t, containerdConfig))
	for _, node := range cluster.Workers {
		i := slices.IndexFunc(status.SkippedNodes, func(note v1alpha1.NodeNote) bool { return note.Name == node.Name })
		require.GreaterOrEqual(t, i, 0, "%+v", status)
		assert.Equal(t, "NoSpace", status.SkippedNodes[i].Reason)
		assert.Contains(t, status.SkippedNodes[i].Message, "0 MiB free")
		assert.Equal(t, old.Status.Revision, cluster.NodeObject(t, node).Labels[v1alpha1.RevisionLabelPrefix+gVisor])
	}
	startSandbox(t, "on-full-disk", cluster.Workers[0])

	patchRollout(t, gVisor, "{payload: {image: %q}}", old.Spec.Payload.Image)
	awaitRollout(t, gVisor, v1alpha1.ConditionReady)
}

// testWipedConfig gives a node the config of one that Shoal never touched, as a reimage or a config manager would.
func testWipedConfig(t *testing.T) {
	node := cluster.Workers[0]
	if isContainerd1(t, node) {
		t.Skip("containerd 1 doesn't tell the kubelet its handlers, so the loss shows only after a reboot")
	}
	installed := containerdConfig(t, node)
	node.WriteFile(t, "/etc/containerd/config.toml", cluster.Nodes[0].Shell(t, "cat /etc/containerd/config.toml"))
	node.Shell(t, `grep -rlZ runsc /etc/containerd | xargs -0r rm || true; systemctl restart containerd`)

	kindcluster.Eventually(t, "the config is repaired", func(t *assert.CollectT) {
		assert.Equal(t, installed, containerdConfig(t, node))
	})
	awaitRollout(t, gVisor, v1alpha1.ConditionReady)
	startSandbox(t, "after-repair", node)
}
