package observe_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/process"
	"shoal.dev/shared/testkit/programs"
)

// prometheus is the address of a real Prometheus.
type prometheus string

// startPrometheus loads the chart's rules, and scrapes each service as its ServiceMonitor asks.
func startPrometheus(t *testing.T, c *testkit.Cluster, services ...string) prometheus {
	dir := t.TempDir()
	writeRules(t, dir)
	config := "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [rules.yaml]\nscrape_configs:\n"
	for _, service := range services {
		running, err := c.ServiceProcess(c.Context(), service)
		require.NoError(t, err)
		config += fmt.Sprintf("  - {job_name: %s, honor_labels: true, static_configs: [{targets: [%q]}]}\n", service, running.Address)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))

	binary, err := programs.Path(t.Context(), "prometheus")
	require.NoError(t, err)
	address, err := process.FreeAddress()
	require.NoError(t, err)
	cmd := exec.Command(binary, "--web.listen-address="+address)
	cmd.Dir = dir
	running, err := process.Start(cmd, filepath.Join(c.Dir, "logs", "test_prometheus.log"))
	require.NoError(t, err)
	t.Cleanup(func() { running.Stop(0) })
	return prometheus(address)
}

// query returns the labels of each series in the answer that has a number.
func (p prometheus) query(t require.TestingT, expression string) (series []map[string]string) {
	response, err := http.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {expression}})
	require.NoError(t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	require.Empty(t, answer.Error, expression)
	for _, result := range answer.Data.Result {
		if result.Value[1] != "NaN" {
			series = append(series, result.Metric)
		}
	}
	return series
}
