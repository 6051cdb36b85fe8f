package publish_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/conformance"
)

type featureSet = *v1alpha1.FeatureSet

const (
	service   = "feature-gates"
	namespace = "openshift-sandboxed-containers-operator"
	source    = namespace + "/osc-feature-gates"
	example   = "../../examples/feature-gates.yaml"
)

func setData(c *testkit.Cluster, data map[string]string) {
	testkit.Edit(c, source, func(configMap *corev1.ConfigMap) { configMap.Data = data })
}

func awaitConfidential(c *testkit.Cluster, value string, origin v1alpha1.GateOrigin) featureSet {
	c.T.Helper()
	return testkit.WaitFor(c, "cluster", func(set featureSet) bool {
		gate := set.Gate(v1alpha1.GateConfidential)
		return gate.Value == value && gate.Origin == origin && set.Status.ObservedGeneration == set.Generation
	})
}

func TestGates(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, testkit.Options{Nodes: 1})
	c.Install(service)
	assert.Len(t, testkit.WaitReady[featureSet](c, "cluster").Gates, 4)

	c.Run("the original's sample applies unchanged", func(t *testing.T, c *testkit.Cluster) {
		if os.Getenv("SHOAL_UPSTREAM") == "" {
			t.Skip("SHOAL_UPSTREAM is not set")
		}
		c.ApplyFile(filepath.Join(os.Getenv("SHOAL_UPSTREAM"), "kata/configmaps/featuregates.yaml"))
		testkit.WaitReason[featureSet](c, "cluster", "Published")
		assert.Equal(t, v1alpha1.OriginConfigMap, testkit.Get[featureSet](c, "cluster").Gate(v1alpha1.GateLayeredImageDeployment).Origin)
	})

	c.Run("effective gates and typos are reported", func(t *testing.T, c *testkit.Cluster) {
		c.ApplyFile(example)
		setData(c, map[string]string{"confidential": " True ", "deploymentMod": "DaemonSet", "caaUpdateStrategy": "Never"})
		message := testkit.WaitStalled[featureSet](c, "cluster").Message
		assert.Contains(t, message, "deploymentMod is no gate, and has no effect (the nearest is deploymentMode)")
		assert.Contains(t, message, `caaUpdateStrategy is "Never", and must be one of RollingUpdate, OnDelete`)
		_, known := awaitConfidential(c, "true", v1alpha1.OriginConfigMap).CAAUpdateStrategy()
		assert.False(t, known)
		c.Eventually(func(t *assert.CollectT) {
			events := testkit.List[*corev1.Event](c, namespace, "")
			require.NotEmpty(t, events)
			assert.Equal(t, message, events[0].Message)
		})
	})

	c.Run("confidential goes off only by an explicit false", func(t *testing.T, c *testkit.Cluster) {
		c.ApplyFile(example)
		awaitConfidential(c, "true", v1alpha1.OriginConfigMap)
		setData(c, map[string]string{"confidential": "flase"})
		assert.False(t, cluster.IsReady(awaitConfidential(c, "true", v1alpha1.OriginKept)))

		c.StopService(service)
		testkit.Delete[*corev1.ConfigMap](c, source)
		testkit.Delete[featureSet](c, "cluster")
		c.StartService(service)
		on, _ := testkit.WaitFor(c, "cluster", func(featureSet) bool { return true }).Confidential()
		assert.True(t, on)
		testkit.WaitReason[featureSet](c, "cluster", "GateKept")

		testkit.Edit(c, "cluster", func(set featureSet) { set.Gates[0].Value = "false" })
		awaitConfidential(c, "true", v1alpha1.OriginKept)

		c.ApplyFile(example)
		setData(c, map[string]string{"confidential": "no"})
		awaitConfidential(c, "false", v1alpha1.OriginConfigMap)
	})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	manifest, err := os.ReadFile(example)
	require.NoError(t, err)
	conformance.Run(t, conformance.Service{
		Name: service, Manifest: string(manifest),
		Converged: func(t *assert.CollectT, c *testkit.Cluster) {
			set, err := cluster.Get[featureSet](c.Context(), c.Cluster, "cluster")
			require.NoError(t, err)
			assert.True(t, cluster.IsReady(set))
			assert.Equal(t, v1alpha1.Gate{Name: "confidential", Value: "true", Origin: v1alpha1.OriginConfigMap}, set.Gate("confidential"))
		},
		Drifts: []conformance.Drift{
			conformance.Deleted[featureSet]("cluster"),
			conformance.Edited("cluster", func(set featureSet) { set.Gates = set.Gates[1:] }),
		},
	})
}
