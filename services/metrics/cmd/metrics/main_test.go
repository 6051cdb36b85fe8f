package main

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/conformance"
)

const peerPod = `
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata-remote}, handler: kata-remote}
---
apiVersion: v1
kind: Pod
metadata: {name: peer, namespace: default}
spec:
  runtimeClassName: kata-remote
  nodeSelector: {nowhere: "true"}
  containers: [{name: app, image: registry.example.com/app:1}]
`

func scrape(t *assert.CollectT, c *testkit.Cluster) string {
	process, err := c.ServiceProcess(c.Context(), "metrics")
	require.NoError(t, err)
	response, err := http.Get("http://" + process.Address + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Service{
		Name: "metrics", Options: testkit.Options{Scale: true}, Manifest: peerPod,
		Converged: func(t *assert.CollectT, c *testkit.Cluster) {
			series := scrape(t, c)
			assert.Contains(t, series, `shoal_runtime_class_pods{phase="Pending",runtime_class="kata-remote"} 1`)
			assert.Contains(t, series, "kata_total_remote_pods 1\n")
			assert.Contains(t, series, "kata_failed_remote_pods 0\n")
			assert.Contains(t, series, `shoal_service_up{area="observability",shoal_service="metrics"} 1`)
		},
		Removed: func(t *assert.CollectT, c *testkit.Cluster) {
			series := scrape(t, c)
			assert.Contains(t, series, "kata_total_remote_pods 0\n")
			assert.NotContains(t, series, "shoal_runtime_class_pods{")
		},
	})
}
