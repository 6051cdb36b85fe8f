// Package observe_test follows trouble in one service into all that reports on it, on the embedded cluster.
package observe_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/programs"
	"shoal.dev/shared/testkit/workspace"
)

var (
	prometheusAPIs = []string{"--api-versions=monitoring.coreos.com/v1/PrometheusRule,monitoring.coreos.com/v1/ServiceMonitor"}
	openShiftAPIs  = []string{"--api-versions=config.openshift.io/v1/ClusterVersion,console.openshift.io/v1"}
)

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	path, err := programs.Path(t.Context(), program)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"KUBECONFIG=" + os.DevNull, "HOME=" + dir, "TMPDIR=" + dir}, &complaints
	output, err := cmd.Output()
	require.NoError(t, err, "%s%s", output, &complaints)
	return string(output)
}

// render returns the metrics chart's objects by kind and name.
func render(t *testing.T, flags ...string) map[string]*unstructured.Unstructured {
	dir, err := (&cluster.Cluster{Dir: t.TempDir()}).ChartDir("metrics")
	require.NoError(t, err)
	objects, err := cluster.Parse(run(t, dir, "helm", append([]string{"template", "."}, flags...)...))
	require.NoError(t, err)
	named := map[string]*unstructured.Unstructured{}
	for _, object := range objects {
		named[object.GetKind()+" "+object.GetName()] = object
	}
	return named
}

// writeRules does the Prometheus operator's part: a PrometheusRule's spec is a rule file.
func writeRules(t *testing.T, dir string, flags ...string) string {
	text, err := yaml.Marshal(render(t, slices.Concat(prometheusAPIs, flags)...)["PrometheusRule shoal"].Object["spec"])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), text, 0o600))
	return string(text)
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	text := writeRules(t, dir, "--set=alerts.runbookURL=https://runbook")
	run(t, dir, "promtool", "test", "rules", "alerts.yaml")

	root, err := workspace.Root()
	require.NoError(t, err)
	runbook, err := os.ReadFile(filepath.Join(root, "docs", "runbook.md"))
	require.NoError(t, err)
	tests, err := os.ReadFile("testdata/alerts.yaml")
	require.NoError(t, err)
	var file struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(text), &file))
	require.NotEmpty(t, file.Groups)
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			if rule.Alert != "" {
				assert.Contains(t, string(runbook), "\n## "+rule.Alert+"\n", "%s has no entry in the runbook", rule.Alert)
				assert.Contains(t, string(tests), "https://runbook#"+strings.ToLower(rule.Alert)+"\n", "no test sees %s fire", rule.Alert)
			}
		}
	}
}

func TestChartFollowsTheClustersAPIs(t *testing.T) {
	t.Parallel()
	const console = "ConfigMap grafana-dashboard-shoal-sandboxed-containers"
	plain := render(t)
	assert.Equal(t, "1", plain["ConfigMap shoal-dashboard-overview"].GetLabels()["grafana_dashboard"])
	for _, absent := range []string{"PrometheusRule shoal", "ServiceMonitor metrics", console} {
		assert.NotContains(t, plain, absent)
	}

	openShift := render(t, slices.Concat(prometheusAPIs, openShiftAPIs, []string{"--set=global.monitoring.labels.release=mine"})...)
	assert.Equal(t, "openshift-config-managed", openShift[console].GetNamespace())
	assert.Equal(t, "mine", openShift["PrometheusRule shoal"].GetLabels()["release"])
	assert.Equal(t, "mine", openShift["ServiceMonitor metrics"].GetLabels()["release"])
	assert.NotContains(t, writeRules(t, t.TempDir(), openShiftAPIs...), "ClusterOperatorDown")
}
