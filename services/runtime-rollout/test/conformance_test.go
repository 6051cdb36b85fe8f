package test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile("../examples/gvisor.yaml")
	require.NoError(t, err)
	label := v1alpha1.HandlerLabel("runsc")
	conformance.Run(t, conformance.Service{
		Name: service, Options: testkit.Options{Nodes: 3}, Manifest: string(example),
		SetUp: func(c *testkit.Cluster) {
			c.AddImage("ghcr.io/shoal-dev/gvisor:0.1.0", map[string]string{"/bundle/runsc": goodShim, "/bundle/containerd-shim-runsc-v1": goodShim})
		},
		Converged: func(t *assert.CollectT, c *testkit.Cluster) {
			assert.Len(t, testkit.List[*corev1.Node](c, "", label), 3)
			assert.Empty(t, testkit.List[*corev1.Pod](c, nodeNamespace, ""))
		},
		Removed: func(t *assert.CollectT, c *testkit.Cluster) {
			assert.Empty(t, testkit.List[*corev1.Node](c, "", label))
			assert.False(t, testkit.Exists[*nodev1.RuntimeClass](c, "gvisor"))
		},
		Drifts: []conformance.Drift{
			conformance.Deleted[*nodev1.RuntimeClass]("gvisor"),
			conformance.Edited("gvisor", func(class *nodev1.RuntimeClass) { class.Scheduling.NodeSelector["extra"] = "label" }),
			conformance.Edited("gvisor", func(class *nodev1.RuntimeClass) { class.Labels = nil }),
			conformance.Edited("node-2", func(node *corev1.Node) { delete(node.Labels, label) }),
		},
	})
}
