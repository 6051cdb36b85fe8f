package command_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/simmco"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
)

func ccRuntime(version string) string {
	return `apiVersion: confidentialcontainers.org/v1beta1
kind: CcRuntime
metadata: {name: coco}
spec:
  runtimeName: kata
  ccNodeSelector: {matchLabels: {kubernetes.io/hostname: node-1}}
  config:
    installType: bundle
    payloadImage: example.com/kata:` + version + `
    installCmd: [/install]
    uninstallCmd: [/uninstall]
    installDoneLabel: {example.com/kata: "true"}
    runtimeClasses: [{name: kata-qemu, snapshotter: "", pulltype: ""}]
`
}

func testOwned(t *testing.T, c *testkit.Cluster) {
	const name = "ccruntime-coco"
	c.Install("cc-runtime")
	foretold := plan(c, ccRuntime("v1"))
	assert.Equal(t, []string{"node-1 install"}, foretold.actions(), foretold.Refusal)
	assert.NotEmpty(t, plan(c, strings.Replace(ccRuntime("v1"), "[/install]", "[]", 1)).Refusal)

	c.Apply(ccRuntime("v1"))
	expect(c, cli.Success, "status coco --wait")
	assert.Equal(t, rolloutOf(c, name).Status.Revision, foretold.Details.Revision)
	assert.False(t, plan(c, ccRuntime("v1")).Changes)
	assert.Equal(t, []string{"node-1 upgrade"}, plan(c, ccRuntime("v2")).actions())

	assert.Contains(t, expect(c, cli.Success, "rollout pause "+name), "CcRuntime coco is paused")
	testkit.WaitFor(c, name, func(r *v1alpha1.RuntimeRollout) bool { return r.Spec.Strategy.Paused })
	c.Apply(ccRuntime("v2"))
	expect(c, cli.Success, "rollout resume ccruntime/coco")
	expect(c, cli.Success, "status coco --wait")

	expect(c, cli.Success, "rollout retry coco")
	testkit.WaitFor(c, name, func(r *v1alpha1.RuntimeRollout) bool { return r.Annotations[v1alpha1.RetryAnnotation] != "" })
	assert.Contains(t, expect(c, cli.Failure, "rollout undo coco"), "(example.com/kata:v1), restore its spec.config: kubectl edit ccruntime coco")
}

func kataConfig(node, logLevel string) string {
	return `{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: kata},
  spec: {logLevel: ` + logLevel + `, kataConfigPoolSelector: {matchLabels: {kubernetes.io/hostname: ` + node + `}}}}`
}

func testKataConfig(t *testing.T, c *testkit.Cluster) {
	operator, err := simmco.Start(c.Context(), c.Cluster, simmco.Options{})
	c.Must(err)
	defer operator.Close()
	c.Install("feature-gates")
	c.Install("kata-config")
	testkit.WaitReady[*v1alpha1.FeatureSet](c, v1alpha1.FeatureSetName)

	foretold := plan(c, kataConfig("node-2", "info"))
	assert.Equal(t, []plannedNode{{Name: "node-2", Action: "install", RestartsRuntime: true, Drains: true, Reboots: true}}, foretold.Details.Nodes, foretold.Refusal)
	assert.Contains(t, plan(c, kataConfig("node-2", "loud")).Refusal, "logLevel")

	c.Apply(kataConfig("node-2", "info"))
	expect(c, cli.Success, "status kata --wait")
	assert.Equal(t, map[string]int{"node-2": 1}, operator.Reboots())
	assert.Equal(t, rolloutOf(c, "kataconfig-kata").Status.Revision, foretold.Details.Revision)
	assert.Equal(t, []string{"node-2 keep"}, plan(c, kataConfig("node-2", "info")).actions())
	assert.Equal(t, []string{"node-2 upgrade"}, plan(c, kataConfig("node-2", "debug")).actions())
	assert.Equal(t, []string{"node-2 uninstall", "node-3 install"}, plan(c, kataConfig("node-3", "info")).actions())
}
