package kataconfig_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/crdcheck"
)

const (
	namespace = "openshift-sandboxed-containers-operator"
	name      = "example-kataconfig"
	bare      = "{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: " + name + "}}"
)

type config = *kataconfig.KataConfig

func init() { cluster.Register(kataconfig.AddToScheme) }

// upstream is the path of one of the original's files, or empty if they aren't at hand.
func upstream(path string) string {
	if dir := os.Getenv("SHOAL_UPSTREAM"); dir != "" {
		return filepath.Join(dir, "kata", path)
	}
	return ""
}

// applySample applies the original's sample unchanged or, without it, a KataConfig that has no spec either.
func applySample(c *testkit.Cluster) {
	if sample := upstream("samples/kataconfig.yaml"); sample != "" {
		c.ApplyFile(sample)
	} else {
		c.Apply(bare)
	}
}

func editSpec(c *testkit.Cluster, change func(*kataconfig.Spec)) {
	testkit.Edit(c, name, func(object config) { change(&object.Spec) })
}

func label(c *testkit.Cluster, node, key, value string) {
	testkit.Edit(c, node, func(node *corev1.Node) { node.Labels[key] = value })
}

func setGates(c *testkit.Cluster, data string) {
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: osc-feature-gates, namespace: " + namespace + "}, data: {" + data + "}}")
}

// waitInstalled waits for the signal that existing automation reads, and checks that it came with the right nodes.
func waitInstalled(c *testkit.Cluster, key string, nodes ...string) config {
	c.T.Helper()
	object := testkit.WaitFor(c, key, func(object config) bool {
		progress := cluster.Condition(object, kataconfig.ConditionInProgress)
		return progress != nil && progress.ObservedGeneration > 0 && progress.Status == metav1.ConditionFalse && assert.ObjectsAreEqual(nodes, object.Status.KataNodes.Installed)
	})
	assert.True(c.T, cluster.IsReady(object))
	assert.Equal(c.T, kataconfig.Nodes{NodeCount: len(nodes), ReadyNodeCount: len(nodes), Installed: nodes, Skipped: object.Status.KataNodes.Skipped}, object.Status.KataNodes)
	assert.Equal(c.T, []string{"kata"}, object.Status.RuntimeClasses)
	assert.False(c.T, object.Status.WaitingForMcoToStart)
	return object
}

// waitInProgress waits for a reason of Ready, and returns the KataConfig once its InProgress is checked.
func waitInProgress(c *testkit.Cluster, readyReason, progressReason string) config {
	c.T.Helper()
	object := testkit.WaitFor(c, name, func(object config) bool {
		ready := cluster.Condition(object, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == readyReason
	})
	progress := cluster.Condition(object, kataconfig.ConditionInProgress)
	assert.Equal(c.T, metav1.ConditionTrue, progress.Status)
	assert.Equal(c.T, progressReason, progress.Reason)
	return object
}

func message(object config) string { return cluster.Condition(object, v1alpha1.ConditionReady).Message }

func startSandbox(c *testkit.Cluster, pod, node string) {
	c.Apply("{apiVersion: v1, kind: Pod, metadata: {name: " + pod + "}, spec: {runtimeClassName: kata, terminationGracePeriodSeconds: 0, " +
		"nodeSelector: {kubernetes.io/hostname: " + node + "}, containers: [{name: app, image: registry.example.com/app:1}]}}")
	testkit.WaitFor(c, "default/"+pod, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
}

func remove(c *testkit.Cluster, key string) {
	c.T.Helper()
	testkit.Delete[config](c, key)
	waitRemoved(c, key)
}

// waitRemoved also checks that nothing is left of what both installers make.
func waitRemoved(c *testkit.Cluster, key string) {
	c.T.Helper()
	testkit.WaitGone[config](c, key)
	assert.Empty(c.T, testkit.List[*v1alpha1.RuntimeRollout](c, "", ""))
	assert.Empty(c.T, testkit.List[*nodev1.RuntimeClass](c, "", ""))
	for _, node := range testkit.List[*corev1.Node](c, "", "") {
		for _, keys := range []map[string]string{node.Labels, node.Annotations} {
			for key := range keys {
				assert.NotRegexp(c.T, `shoal\.dev/|kata-oc|kata-ds`, key, node.Name)
			}
		}
	}
}

func TestCRDAcceptsAllThatTheOriginalsDoes(t *testing.T) {
	original := upstream("crds/kataconfiguration.openshift.io_kataconfigs.yaml")
	if original == "" {
		t.Skip("SHOAL_UPSTREAM is not set")
	}
	crdcheck.AssertSuperset(t, crdcheck.Read(t, original), crdcheck.Read(t, "../../charts/kata-config/templates/crds/kataconfigs.kataconfiguration.openshift.io.yaml"))
}
