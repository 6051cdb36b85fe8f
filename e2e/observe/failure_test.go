package observe_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/simnode"
	"shoal.dev/shared/testkit/workspace"
)

const (
	area     = "sandboxed-containers"
	engine   = "runtime-rollout"
	payload  = "registry.example.com/gvisor:1"
	badNode  = "node-3"
	cause    = "containerd did not come back, so its config was restored"
	manifest = `
apiVersion: shoal.dev/v1alpha1
kind: RuntimeRollout
metadata: {name: gvisor}
spec:
  payload: {image: "` + payload + `"}
  handlers: [{name: runsc, shim: containerd-shim-runsc-v1}]
  runtimeClasses: [{name: gvisor, handler: runsc}]
  strategy: {maxUnavailable: 1}
`
	// No ConfigMap holds this provider's release, which gives its area's dashboard something to show.
	provider = `
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata: {name: cluster-api, namespace: default}
spec:
  version: v1.11.0
  fetchConfig: {selector: {matchLabels: {release: absent}}}
`
)

func init() { cluster.Register(configv1.Install) }

func failOnBadNode(_ context.Context, pod *corev1.Pod) (int, string) {
	if pod.Spec.NodeName != badNode {
		return 0, ""
	}
	return 1, `{"result": "Undone", "reason": "RuntimeDown", "message": "` + cause + `"}`
}

func TestTroubleShowsEverywhere(t *testing.T) {
	t.Parallel()
	plugin, err := workspace.Build("kubectl-shoal")
	require.NoError(t, err)
	traces := startReceiver(t)
	c := testkit.Start(t, testkit.Options{Nodes: 4, Scale: true})
	// The APIs that these two watch appear only afterwards.
	c.Install("metrics")
	c.Install("cluster-status")
	c.Install("feature-gates")
	c.Install(engine, traces.values()...)
	prometheus := startPrometheus(t, c, "metrics", "cluster-status", "feature-gates", engine)
	assertHas := func(t *assert.CollectT, query string) { assert.NotEmpty(t, prometheus.query(t, query), query) }
	pluginStatus := func(t *testing.T) string {
		cmd := exec.CommandContext(t.Context(), plugin, "status", "--kubeconfig", c.Kubeconfig)
		output, _ := cmd.CombinedOutput() // The exit code is checked next.
		assert.Equal(t, 2, cmd.ProcessState.ExitCode())
		t.Logf("kubectl shoal status:\n%s", output)
		return strings.Join(strings.Fields(string(output)), " ")
	}

	// Rates need a scrape from before the work.
	c.Eventually(func(t *assert.CollectT) {
		assertHas(t, `count(up == 1) == 4`)
		assertHas(t, `cluster_operator_up{name="`+area+`"} == 1`)
	})
	assert.Empty(t, prometheus.query(t, `ALERTS{alertstate="firing"}`))
	c.Kubelet.SetBehavior(payload, simnode.Behavior{Play: failOnBadNode})
	c.Apply(manifest)
	testkit.WaitStalled[*v1alpha1.RuntimeRollout](c, "gvisor")

	c.Run("a failed node", func(t *testing.T, c *testkit.Cluster) {
		degraded := awaitCondition(c, configv1.OperatorDegraded, configv1.ConditionTrue)
		t.Log(degraded.Message)
		firstLine, _, _ := strings.Cut(degraded.Message, "\n")
		for _, text := range []string{firstLine, pluginStatus(t)} {
			assert.Contains(t, text, badNode)
			assert.Contains(t, text, cause)
		}
		c.Eventually(func(t *assert.CollectT) {
			assertHas(t, `shoal_rollout_nodes{rollout="gvisor", state="failed"} == 1`)
			assertHas(t, `shoal_rollout_stalled_seconds{rollout="gvisor"} > 0`)
			assertHas(t, `ALERTS{alertname="ShoalRolloutNodeFailed", alertstate="firing", node="`+badNode+`", reason="RuntimeDown"}`)
		})
	})

	c.Run("every panel has data", func(t *testing.T, c *testkit.Cluster) {
		c.Install("provider-installer")
		c.Apply(provider)
		queries := panelQueries(t, c)
		c.Eventually(func(t *assert.CollectT) {
			for _, query := range queries {
				assertHas(t, query)
			}
		})
		t.Logf("%d queries", len(queries))
	})

	c.Run("the sync is traced", func(_ *testing.T, c *testkit.Cluster) {
		rollout := testkit.Get[*v1alpha1.RuntimeRollout](c, "gvisor")
		c.Eventually(func(t *assert.CollectT) { traces.assertHaltIsTraced(t, c, rollout) })
	})

	c.Run("a stopped service", func(t *testing.T, c *testkit.Cluster) {
		c.StopService("feature-gates")
		assert.Regexp(t, "^Service feature-gates isn't running", awaitCondition(c, configv1.OperatorAvailable, configv1.ConditionUnknown).Message)
		assert.Contains(t, pluginStatus(t), "feature-gates is scaled to 0")
		c.Eventually(func(t *assert.CollectT) {
			assertHas(t, `shoal_service_up{shoal_service="feature-gates"} == 0`)
			// It is pending for two minutes. TestAlerts sees it fire.
			assertHas(t, `ALERTS{alertname="ShoalServiceDown", shoal_service="feature-gates"}`)
		})
	})

	c.Run("all clears", func(_ *testing.T, c *testkit.Cluster) {
		c.StartService("feature-gates")
		c.Kubelet.SetBehavior(payload, simnode.Behavior{})
		testkit.Edit(c, "gvisor", func(r *v1alpha1.RuntimeRollout) { r.Annotations = map[string]string{v1alpha1.RetryAnnotation: "1"} })
		awaitCondition(c, configv1.OperatorDegraded, configv1.ConditionFalse)
		c.Eventually(func(t *assert.CollectT) {
			assert.Empty(t, prometheus.query(t, `ALERTS{area!="cluster-api-providers", name!="cluster-api-providers"}`))
		})
	})

	c.Run("OpenShift's own series are not repeated", func(_ *testing.T, c *testkit.Cluster) {
		c.InstallModuleCRDs("github.com/openshift/api", "config/v1/zz_generated.crd-manifests/*_clusterversions-Default.crd.yaml")
		c.Eventually(func(t *assert.CollectT) { assertHas(t, `absent(cluster_operator_up) and on () shoal_service_up`) })
	})
	assert.Empty(t, c.Requests().By(c.User("metrics"), c.User("cluster-status")).Denied())
}

func awaitCondition(c *testkit.Cluster, kind configv1.ClusterStatusConditionType, status configv1.ConditionStatus) (found configv1.ClusterOperatorStatusCondition) {
	c.T.Helper()
	testkit.WaitFor(c, area, func(operator *configv1.ClusterOperator) bool {
		for _, found = range operator.Status.Conditions {
			if found.Type == kind {
				return found.Status == status
			}
		}
		return false
	})
	return found
}

// panelQueries reads the dashboards as Grafana's sidecar would, and fills in their variables with "All".
func panelQueries(t *testing.T, c *testkit.Cluster) (queries []string) {
	variables := strings.NewReplacer("$__rate_interval", "5m", "$rollout", ".+", "$shoal_service", ".+")
	for _, configMap := range testkit.List[*corev1.ConfigMap](c, "", "grafana_dashboard=1") {
		for _, text := range configMap.Data {
			var dashboard struct {
				Panels []struct{ Targets []struct{ Expr string } }
			}
			require.NoError(t, json.Unmarshal([]byte(text), &dashboard))
			for _, panel := range dashboard.Panels {
				require.Len(t, panel.Targets, 1)
				queries = append(queries, variables.Replace(panel.Targets[0].Expr))
			}
		}
	}
	require.NotEmpty(t, queries)
	return queries
}
