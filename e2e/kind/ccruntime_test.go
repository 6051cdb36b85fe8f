//go:build kind

package kind_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/e2e/kindcluster"
	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/workspace"
)

const (
	coco        = "coco"
	cocoRollout = "ccruntime-" + coco
	kataClass   = "kata-qemu"
	kataScript  = "/opt/kata-artifacts/scripts/kata-deploy.sh"
)

func payloadImage(t *testing.T, version string) string {
	text, err := os.ReadFile("testdata/payload.sh")
	require.NoError(t, err)
	const hooks = "opt/confidential-containers-pre-install-artifacts/scripts/"
	script := archive.File{Data: text, Executable: true}
	return cluster.ScriptImage(t, "payload-"+version, archive.Files{
		kataScript[1:]: script, hooks + "pre-install.sh": script, hooks + "post-uninstall.sh": script, "VERSION": {Data: []byte(version)},
	})
}

func setPayload(t *testing.T, version string) {
	cluster.Kubectl(t, "patch", "ccruntime", coco, "--type=merge", "--patch", fmt.Sprintf("spec: {config: {payloadImage: %q}}", payloadImage(t, version)))
}

// awaitCcRuntime waits until the current spec is rolled out, and fails as soon as it stalls.
func awaitCcRuntime(t *testing.T) (status ccruntime.Status) {
	t.Helper()
	kindcluster.Eventually(t, "the CcRuntime has settled", func(t *assert.CollectT) {
		object := kindcluster.Get[ccruntime.CcRuntime](t, cluster, "/apis/confidentialcontainers.org/v1beta1/ccruntimes/"+coco)
		status = object.Status
		assert.Equal(t, object.Generation, status.ObservedGeneration)
		assert.False(t, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReconciling), "%+v", status)
	})
	require.True(t, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady), "%+v", status)
	return status
}

// runUnderKata starts a pod under the class, and checks that the payload's runtime started it.
func runUnderKata(t *testing.T, name string, node kindcluster.Node) {
	t.Helper()
	_, container, _ := strings.Cut(cluster.StartPod(t, name, kataClass, node).Status.ContainerStatuses[0].ContainerID, "://")
	assert.Contains(t, node.Shell(t, "cat /opt/kata/calls"), container)
}

func kataVersion(t require.TestingT, node kindcluster.Node) string {
	return node.Shell(t, "cat /opt/kata/VERSION 2>/dev/null || true")
}

// leaveOriginalInstaller adds the DaemonSet that the original leaves, whose pods reset their nodes as they stop.
func leaveOriginalInstaller(t *testing.T, image string) {
	text, err := os.ReadFile("testdata/original-installer.yaml")
	require.NoError(t, err)
	cluster.Apply(t, strings.ReplaceAll(string(text), "IMAGE", image))
	cluster.Cleanup(t, func() {
		cluster.Kubectl(t, "delete", "clusterrolebinding", "cc-operator")
	})
	cluster.Kubectl(t, "rollout", "status", "--namespace=confidential-containers-system", "daemonset/cc-operator-daemon-install")
}

func TestCcRuntime(t *testing.T) {
	cluster.Install(t, "runtime-rollout")
	cluster.Install(t, "cc-runtime")
	config := onEachNode(t, containerdConfig)
	first, second := cluster.Workers[0], cluster.Workers[1]

	var object ccruntime.CcRuntime
	require.NoError(t, workspace.ReadYAML(cluster.Workspace.Path("services/cc-runtime/examples/hooks.yaml"), &object))
	spec, image := &object.Spec, payloadImage(t, "v1")
	spec.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "node-role.kubernetes.io/control-plane", Operator: metav1.LabelSelectorOpDoesNotExist},
	}}
	spec.Config.PayloadImage, spec.Config.PreInstall.Image, spec.Config.PostUninstall.Image = image, image, image
	spec.Config.RuntimeClasses = spec.Config.RuntimeClasses[:1]
	cluster.Cleanup(t, func() { cluster.Kubectl(t, "delete", "ccruntime", coco, "--ignore-not-found") })
	cluster.Apply(t, object)

	_ = t.Run("installs and runs a pod", func(t *testing.T) {
		status := awaitCcRuntime(t)
		assert.Equal(t, []string{first.Name, second.Name}, status.Installation.Completed.Nodes)
		assert.Equal(t, kataClass, status.RuntimeClass)
		runUnderKata(t, "installed", first)
	}) && t.Run("retires the original's installer without its reset", func(t *testing.T) {
		runs := onEachNode(t, containerdRun)
		cluster.Kubectl(t, "scale", "--namespace="+kindcluster.Namespace, "deployment/cc-runtime", "--replicas=0")
		cluster.Kubectl(t, "wait", "--namespace="+kindcluster.Namespace, "pods", "--selector=shoal.dev/service=cc-runtime", "--for=delete", "--timeout=2m")
		leaveOriginalInstaller(t, image)
		cluster.Kubectl(t, "scale", "--namespace="+kindcluster.Namespace, "deployment/cc-runtime", "--replicas=1")
		kindcluster.Eventually(t, "the original's pods are gone", func(t *assert.CollectT) {
			assert.Empty(t, cluster.Kubectl(t, "get", "pods", "--namespace=confidential-containers-system", "--output=name"))
		})
		assert.Contains(t, cluster.Kubectl(t, "events", "--namespace=confidential-containers-system"), "FailedPreStopHook")
		assert.Equal(t, runs, onEachNode(t, containerdRun))
		assert.Equal(t, "true", cluster.NodeObject(t, first).Labels["katacontainers.io/kata-runtime"])
	}) && t.Run("upgrades a node once its sandbox has ended", func(t *testing.T) {
		runUnderKata(t, "in-the-way", first)
		setPayload(t, "v2")
		kindcluster.Eventually(t, "the upgrade waits for the pod", func(t *assert.CollectT) {
			assert.Contains(t, cluster.Kubectl(t, "get", "ccruntime", "--output=wide"), "default/in-the-way")
		})
		assert.Equal(t, "v1", kataVersion(t, first))
		cluster.Kubectl(t, "delete", "pod", "in-the-way")
		assert.Equal(t, 2, awaitCcRuntime(t).Upgrade.Completed.Count)
		assert.Equal(t, []string{"v2", "v2"}, []string{kataVersion(t, first), kataVersion(t, second)})
		runUnderKata(t, "upgraded", first)
	}) && t.Run("undoes a payload that breaks containerd", func(t *testing.T) {
		installed, runs := onEachNode(t, containerdConfig), onEachNode(t, containerdRun)
		setPayload(t, "broken")
		node, failure := awaitHalt(t, cocoRollout)
		kindcluster.Eventually(t, "the CcRuntime names the node", func(t *assert.CollectT) {
			assert.Contains(t, cluster.Kubectl(t, "get", "ccruntime", coco, "--output=jsonpath={.status.upgradeStatus.failed}"), failure.Reason)
		})
		awaitHealthy(t, node)
		assert.Equal(t, installed, onEachNode(t, containerdConfig))
		runs[node.Name] = containerdRun(t, node)
		assert.Equal(t, runs, onEachNode(t, containerdRun), "no other node's containerd was restarted")

		setPayload(t, "v2")
		awaitCcRuntime(t)
		assert.Equal(t, "v2", kataVersion(t, node))
		runUnderKata(t, "recovered", node)
	}) && t.Run("uninstalls", func(t *testing.T) {
		cluster.Kubectl(t, "delete", "ccruntime", coco)
		assert.Equal(t, config, onEachNode(t, containerdConfig))
		assert.Empty(t, cluster.Kubectl(t, "get", "runtimeclasses,runtimerollouts", "--output=name"))
		for _, node := range cluster.Workers {
			awaitHealthy(t, node)
			assert.Empty(t, shoalMarks(t, node))
			assert.NotRegexp(t, `containers\.(io|org)`, fmt.Sprint(cluster.NodeObject(t, node).Labels))
			// The kubelet made the hooks' folder, and rmdir fails unless they left it empty.
			node.Shell(t, "test ! -e /opt/kata && rmdir /opt/confidential-containers")
		}
	})
}
