package controller_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	nodev1 "k8s.io/api/node/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/conformance"
	"shoal.dev/shared/testkit/payloads"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
)

// applyEditDelete runs a manifest through its life on a node of its own, which it must select.
func applyEditDelete(t *testing.T, c *testkit.Cluster, file string, node simnode.Node) {
	node.Name, node.Host.KVM = strings.TrimSuffix(filepath.Base(file), ".yaml"), true
	c.AddNodes(node)
	name := c.ApplyFile(file)[0].GetName()
	first := testkit.WaitReady[object](c, name)
	assert.Equal(t, first.Spec.RuntimeName, first.Status.RuntimeName)
	assert.Equal(t, 1, first.Status.TotalNodesCount)
	assert.Equal(t, []string{node.Name}, first.Status.Installation.Completed.Nodes)
	var classes []string
	for _, class := range first.Spec.Config.RuntimeClasses {
		classes = append(classes, class.Name)
		assert.Contains(t, c.Kubelet.Host(node.Name).Handlers(), testkit.Get[*nodev1.RuntimeClass](c, class.Name).Handler)
	}
	assert.Equal(t, strings.Join(classes, ","), first.Status.RuntimeClass)
	if alias := first.Spec.Config.DefaultRuntimeClassName; alias != "" {
		assert.Equal(t, alias, testkit.Get[*nodev1.RuntimeClass](c, "kata").Handler)
	}

	testkit.Edit(c, name, func(o object) { o.Spec.Config.Debug = true })
	assert.NotEqual(t, first.Status.Revision, testkit.WaitReady[object](c, name).Status.Revision)

	testkit.Delete[object](c, name)
	assertNothingLeft(c, name, node.Name)
	c.Must(c.Kubelet.RemoveNode(c.Context(), node.Name))
}

// startAlone is for manifests that select every worker. The cluster has none yet.
func startAlone(t *testing.T) *testkit.Cluster {
	t.Parallel()
	c := testkit.Start(t, testkit.Options{})
	c.AddNodes(simnode.Node{Name: "system", Labels: map[string]string{simnode.ControlPlaneLabel: ""}})
	c.Must(payloads.AddKnown(c.Kubelet))
	return c
}

func TestManifestsApplyUnchanged(t *testing.T) {
	c := startAlone(t)
	c.Install("runtime-rollout")
	c.Install("cc-runtime")
	for name, node := range map[string]simnode.Node{
		"eks":       {Labels: map[string]string{"eks.amazonaws.com/nodegroup": "coco"}},
		"rke2":      {Labels: map[string]string{"node.kubernetes.io/instance-type": "rke2"}, Host: simhost.Options{Distribution: simhost.RKE2}},
		"openshift": {Host: simhost.Options{Distribution: simhost.CRIO}},
	} {
		require.True(t, c.Run(name, func(t *testing.T, c *testkit.Cluster) { applyEditDelete(t, c, "../../examples/"+name+".yaml", node) }))
	}
	for _, name := range []string{"ccruntime-default", "ccruntime-peer-pods", "enclave-cc-hw"} {
		require.True(t, c.Run(name, func(t *testing.T, c *testkit.Cluster) {
			upstream := os.Getenv("SHOAL_UPSTREAM")
			if upstream == "" {
				t.Skip("SHOAL_UPSTREAM is not set")
			}
			applyEditDelete(t, c, filepath.Join(upstream, "coco", "samples", name+".yaml"), simnode.Node{})
		}))
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	manifest, err := os.ReadFile("../../examples/hooks.yaml")
	require.NoError(t, err)
	conformance.Run(t, conformance.Service{
		Name: "cc-runtime", Options: testkit.Options{Nodes: 3, Scale: true}, Manifest: string(manifest),
		SetUp: func(c *testkit.Cluster) { c.Install("runtime-rollout") },
		Removed: func(t *assert.CollectT, c *testkit.Cluster) {
			assert.Empty(t, testkit.List[*v1alpha1.RuntimeRollout](c, "", ""))
		},
		Drifts: []conformance.Drift{
			conformance.Edited("ccruntime-coco", func(rollout *v1alpha1.RuntimeRollout) { rollout.Spec.Payload.Image = "example.com/other" }),
			conformance.Deleted[*v1alpha1.RuntimeRollout]("ccruntime-coco"),
		},
	})
}
