package controller_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/payloads"
	"shoal.dev/shared/testkit/simnode"
)

const (
	originalAccount = "system:serviceaccount:" + originalNamespace + ":cc-operator-controller-manager"
	originalLease   = originalNamespace + "/69bf4d38.confidentialcontainers.org"
	kataLabel       = "katacontainers.io/kata-runtime"
)

// setUpOriginal leaves the cluster as the original does once it has installed examples/hooks.yaml, and still runs.
func setUpOriginal(t *testing.T, c *testkit.Cluster, nodes ...string) (definition *unstructured.Unstructured) {
	file := "testdata/original-crd.yaml"
	if upstream := os.Getenv("SHOAL_UPSTREAM"); upstream != "" {
		file = filepath.Join(upstream, "coco/crds/confidentialcontainers.org_ccruntimes.yaml")
	}
	definition = c.ApplyFile(file)[0]
	owner := read(t, "../../examples/hooks.yaml")
	owner.Finalizers, owner.Spec.Strategy = []string{ccruntime.Finalizer}, v1alpha1.Strategy{}
	owner = testkit.Create(c, owner)
	leftovers, err := os.ReadFile("testdata/original.yaml")
	require.NoError(t, err)
	c.Apply(strings.ReplaceAll(string(leftovers), "OWNER_UID", string(owner.UID)))
	testkit.Edit(c, originalLease, func(lease *coordinationv1.Lease) { lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now()} })

	for _, name := range nodes {
		c.AddNodes(simnode.Node{Name: name, Host: kvm, Labels: map[string]string{kataLabel: "true", "confidentialcontainers.org/preinstall": "done"}})
		host := c.Kubelet.Host(name)
		require.NoError(t, os.MkdirAll(host.Path("/opt/kata/containerd/config.d"), 0o755))
		require.NoError(t, os.WriteFile(host.Path(payloads.VersionFile), []byte("the original's"), 0o644))
		const dropIn = "/opt/kata/containerd/config.d/kata-deploy.toml"
		var handlers string
		for _, class := range owner.Spec.Config.RuntimeClasses {
			handlers += fmt.Sprintf("[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.%s]\nruntime_type = 'io.containerd.kata.v2'\n", class.Name)
		}
		require.NoError(t, os.WriteFile(host.Path(dropIn), []byte(handlers), 0o644))
		require.NoError(t, os.WriteFile(host.ConfigFile(), []byte("imports = ['"+dropIn+"']\n"+configOf(c, name)), 0o644))
		require.NoError(t, host.Restart())
	}
	return definition
}

// labelAsInstallPod is the preStop hook's first step, given "null", and the install's last.
func labelAsInstallPod(c *testkit.Cluster, node, value string) error {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{
		UserName: originalAccount, Extra: map[string][]string{"authentication.kubernetes.io/pod-name": {"cc-operator-daemon-install-x7k2p"}},
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, kataLabel, value)
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().Patch(c.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func TestTakeoverThroughHelmTouchesNoNode(t *testing.T) {
	c := startAlone(t)
	nodes := []string{"node-1", "node-2"}
	definition := setUpOriginal(t, c, nodes...)
	class := testkit.Get[*nodev1.RuntimeClass](c, "kata-qemu")
	daemonSets := func() int { return len(testkit.List[*appsv1.DaemonSet](c, originalNamespace, "")) }
	assertUntouched := func() {
		t.Helper()
		for _, node := range nodes {
			assert.Equal(t, 1, c.Kubelet.Host(node).Restarts())
			assert.Equal(t, "the original's", installed(c, node))
		}
		assert.Equal(t, class.UID, testkit.Get[*nodev1.RuntimeClass](c, class.Name).UID)
	}
	require.NoError(t, labelAsInstallPod(c, nodes[0], "null"))

	c.Install("cc-runtime", "--take-ownership", "--force-conflicts")
	testkit.WaitReason[object](c, "coco", "OriginalRunning")
	assert.Equal(t, 3, daemonSets())

	// The original ignored this edit, so the nodes don't have what the spec says.
	testkit.Edit(c, "coco", func(o object) { o.Spec.Config.PayloadImage = payloads.KataDeploy + "3.24.0" })
	testkit.Edit(c, originalLease, func(lease *coordinationv1.Lease) { lease.Spec.LeaseDurationSeconds = new(int32(1)) })
	testkit.WaitReason[object](c, "coco", "OriginalOutdated")
	assert.Equal(t, 3, daemonSets())
	testkit.Edit(c, "coco", func(o object) { o.Spec.Config.PayloadImage = payloads.KataDeploy + "3.23.0" })

	testkit.WaitReason[object](c, "coco", "RuntimeRolloutMissing")
	assert.Zero(t, daemonSets())
	assert.ErrorContains(t, labelAsInstallPod(c, nodes[0], "null"), "may not reset it")
	assert.NoError(t, labelAsInstallPod(c, nodes[0], `"true"`))
	c.Install("runtime-rollout")
	adopted := testkit.WaitReady[object](c, "coco")
	assert.Equal(t, nodes, adopted.Status.Installation.Completed.Nodes)
	assert.Equal(t, []string{ccruntime.Finalizer}, adopted.Finalizers)
	assertUntouched()

	// Uninstalling the original the usual way takes the CRD, and so the CcRuntime, but not the runtime.
	c.Must(c.Delete(c.Context(), definition))
	c.Eventually(func(t *assert.CollectT) {
		client, err := c.Resource(definition)
		require.NoError(t, err)
		_, err = client.Get(c.Context(), definition.GetName(), metav1.GetOptions{})
		assert.ErrorContains(t, err, "not found")
	})
	c.Install("cc-runtime")
	c.ApplyFile("../../examples/hooks.yaml")
	assert.Equal(t, adopted.Status.Revision, testkit.WaitReady[object](c, "coco").Status.Revision)
	assertUntouched()

	c.StopService("runtime-rollout")
	testkit.Delete[object](c, "coco")
	testkit.WaitReason[object](c, "coco", "RuntimeRolloutStopped")
	c.StartService("runtime-rollout")
	assertNothingLeft(c, "coco", nodes...)
}
