package command_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/controlplane"
	"shoal.dev/shared/testkit/simnode"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/command"
	"shoal.dev/tools/kubectl-shoal/internal/status"
)

func rolloutOf(c *testkit.Cluster, name string) *v1alpha1.RuntimeRollout {
	return testkit.Get[*v1alpha1.RuntimeRollout](c, name)
}

// TestOnACluster follows one cluster through its life, so each step builds on those before.
func TestOnACluster(t *testing.T) {
	c := testkit.Start(t, testkit.Options{Nodes: 3, Scale: true})
	c.AddNodes(simnode.Node{Name: "tainted", Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}})
	assert.Contains(t, expect(c, cli.Failure, "status"), "no Shoal service is installed")
	assert.Contains(t, run(c, gvisor("v1"), "plan -f -").err, "the cluster doesn't serve this kind")
	c.Install("runtime-rollout")

	for _, step := range []struct {
		name string
		test func(*testing.T, *testkit.Cluster)
	}{
		{"plan foretells an install", testInstall},
		{"plan writes nothing", testPlans},
		{"plan shows refusals", testRefusals},
		{"pause and resume", testPause},
		{"a node fails", testFailure},
		{"few rights", testFewRights},
		{"completion", testCompletion},
		{"an owner's rollout", testOwned},
		{"a KataConfig on OpenShift", testKataConfig},
		{"a service stops", testStopped},
		{"the API server goes", testOutage},
	} {
		require.True(t, c.Run(step.name, step.test))
	}
}

func testInstall(t *testing.T, c *testkit.Cluster) {
	foretold := plan(c, gvisor("v1"))
	assert.Equal(t, "created", foretold.Action)
	assert.Equal(t, []string{"node-1 install", "node-2 install", "node-3 install"}, foretold.actions())
	assert.Contains(t, plan(c, gvisor("v1", "nodeSelector: {matchLabels: {kubernetes.io/os: linux}}")).actions(), "tainted skip")

	c.Apply(gvisor("v1"))
	watched := expect(c, cli.Success, "status gvisor --wait --nodes")
	assert.Contains(t, watched, "RuntimeRollout gvisor, node node-3: Verified")
	assert.NotContains(t, watched, "tainted")
	assert.Equal(t, rolloutOf(c, "gvisor").Status.Revision, foretold.Details.Revision)
	assert.Contains(t, expect(c, cli.Failure, "status gvsior"), "runtimerollout/gvisor")
	assert.Contains(t, expect(c, cli.Failure, "rollout undo gvisor"), "there is no earlier revision")
}

func testPlans(t *testing.T, c *testkit.Cluster) {
	c.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: sandbox, namespace: default},
  spec: {nodeName: node-2, runtimeClassName: gvisor, containers: [{name: app, image: app}]}}`)
	requests := c.Record()

	same := plan(c, gvisor("v1"))
	assert.Equal(t, "unchanged", same.Action)
	assert.False(t, same.Changes)
	assert.Equal(t, cli.Success, run(c, gvisor("v1"), "plan -f - --exit-code").exit)

	upgrade := run(c, gvisor("v2")+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}", "plan -f - --exit-code --server-side")
	assert.Equal(t, cli.UnderWay, upgrade.exit, upgrade.err)
	assert.Regexp(t, `upgrade +3 nodes at \w+: restart the container runtime, with no drain\n +node-1, node-2, node-3`, upgrade.out)
	assert.Contains(t, upgrade.out, "ConfigMap other is not a kind that can be planned")

	narrowed := plan(c, gvisor("v1", "nodeSelector: {matchLabels: {kubernetes.io/hostname: node-1}}"))
	assert.Equal(t, []string{"node-1 keep", "node-2 uninstall", "node-3 uninstall"}, narrowed.actions())
	assert.Equal(t, []string{"default/sandbox"}, narrowed.Details.Nodes[1].WaitsFor)

	assert.Equal(t, plannedNode{Name: "node-2", Action: "upgrade", RestartsRuntime: true, Drains: true, Evicts: []string{"default/sandbox"}},
		plan(c, gvisor("v2", "strategy: {drain: {pods: Sandboxed, force: true}}")).Details.Nodes[1])
	assert.Equal(t, []string{"default/sandbox (it has no controller: set drain.force)"},
		plan(c, gvisor("v2", "strategy: {drain: {pods: Sandboxed}}")).Details.Nodes[1].WaitsFor)

	own := requests().By(controlplane.Admin)
	assert.NotEmpty(t, own)
	assert.Empty(t, own.Writes())
	testkit.Delete[*corev1.Pod](c, "default/sandbox")
}

func testRefusals(t *testing.T, c *testkit.Cluster) {
	for manifest, refusal := range map[string]string{
		gvisor("v2", "strategy: {maxUnavailable: 0}"):                            "must be a number from 1",
		gvisor("v2", "nodeSelecter: {}"):                                         `unknown field "spec.nodeSelecter"`,
		gvisor("v2", `startupTaints: ["not a key"]`):                             "spec.startupTaints[0]",
		strings.Replace(gvisor("v1"), "{name: gvisor}", "{name: second}", 1):     "runsc belongs to RuntimeRollout gvisor",
		strings.Replace(gvisor("v1"), "runsc}]", "runsc, overhead: {x: 1}}]", 1): "spec.runtimeClasses",
	} {
		assert.Contains(t, plan(c, manifest).Refusal, refusal)
	}
}

func testPause(t *testing.T, c *testkit.Cluster) {
	assert.Contains(t, expect(c, cli.Success, "rollout pause gvisor"), "is paused")
	assert.Contains(t, expect(c, cli.Success, "rollout pause RuntimeRollout/gvisor -o json"), `"changed": false`)
	assert.Contains(t, plan(c, gvisor("v2")).Details.Held, "paused", "an apply leaves the pause alone")

	c.Apply(gvisor("v2"))
	expect(c, cli.UnderWay, "status --wait")
	assert.Contains(t, expect(c, cli.UnderWay, "status"), "kubectl shoal rollout resume gvisor")
	assert.Zero(t, rolloutOf(c, "gvisor").Status.Nodes.Updated)

	expect(c, cli.Success, "rollout resume gvisor")
	expect(c, cli.Success, "status --wait")
	assert.EqualValues(t, 3, rolloutOf(c, "gvisor").Status.Nodes.Updated)
}

func testFailure(t *testing.T, c *testkit.Cluster) {
	c.Kubelet.SetBehavior("example.com/gvisor:v3", simnode.Behavior{Play: simnode.Exit(1, `{"result":"Undone","reason":"NoSpace","message":"the disk is full"}`)})
	c.Apply(gvisor("v3"))
	var report status.Report
	require.NoError(t, json.Unmarshal([]byte(expect(c, cli.NeedsAttention, "status --wait -o json")), &report))
	assert.Equal(t, status.Node{Name: "node-1", Standing: status.Standing{State: status.Degraded, Reason: "NoSpace", Message: "the disk is full"}},
		report.Areas[0].Services[0].Objects[0].Rollout.Nodes[0])
	tree := expect(c, cli.NeedsAttention, "status")
	assert.Regexp(t, `✗ node-1  NoSpace\n.* the disk is full`, tree)
	assert.Contains(t, tree, "kubectl -n shoal-nodes logs")
	assert.NotContains(t, tree, "\x1b", "a pipe gets no colour")
	assert.Contains(t, plan(c, gvisor("v3")).Details.Held, "halted")

	bad := rolloutOf(c, "gvisor").Status.Revision
	assert.Contains(t, expect(c, cli.Success, "rollout undo gvisor"), "example.com/gvisor:v2")
	expect(c, cli.Success, "status --wait")

	assert.Contains(t, expect(c, cli.Failure, "rollout undo gvisor --to-revision=nonesuch"), bad)
	expect(c, cli.Success, "rollout undo gvisor --to-revision="+bad)
	expect(c, cli.NeedsAttention, "status --wait")
	c.Kubelet.SetBehavior("example.com/gvisor:v3", simnode.Behavior{})
	expect(c, cli.Success, "rollout retry gvisor")
	expect(c, cli.Success, "status --wait")
	assert.Equal(t, bad, rolloutOf(c, "gvisor").Status.LastGoodRevision)
}

func testFewRights(t *testing.T, c *testkit.Cluster) {
	assert.Contains(t, expect(c, cli.Failure, "status --as=viewer"), "you may not list")
	c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer},
  rules: [{apiGroups: [shoal.dev, apps], resources: [runtimerollouts, deployments], verbs: [get, list, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: viewer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: viewer}, subjects: [{kind: User, name: viewer}]}`)
	c.Eventually(func(t *assert.CollectT) { assert.Equal(t, cli.Success, run(c, "", "status --as=viewer").exit) })

	tree := expect(c, cli.Success, "status --as=viewer")
	assert.Contains(t, tree, "? runtime-rollout")
	assert.Contains(t, tree, "✓ RuntimeRollout gvisor")
	assert.Contains(t, expect(c, cli.Success, "status --as=viewer --watch --timeout=1ms"), "notice: you may not list")
	assert.Contains(t, run(c, gvisor("v1"), "plan -f - --as=viewer").err, "you need the right to list and watch")
}

func testCompletion(t *testing.T, c *testkit.Cluster) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	assert.Equal(t, cli.Success, command.Run(c.Context(), []string{"/bin/kubectl_complete-shoal", "--kubeconfig", c.Kubeconfig, "rollout", "retry", ""}, streams))
	assert.Equal(t, "gvisor\n:4\n", out.String())
	assert.Contains(t, expect(c, cli.Failure, "rollout pasue gvisor"), "unknown command")
}

func testStopped(t *testing.T, c *testkit.Cluster) {
	c.StopService("runtime-rollout")
	tree := expect(c, cli.NeedsAttention, "status gvisor")
	assert.Contains(t, tree, "✗ runtime-rollout  Stopped")
	assert.Contains(t, tree, "scale deployment runtime-rollout --replicas=1")
}

func testOutage(t *testing.T, c *testkit.Cluster) {
	ctx, interrupt := context.WithCancel(c.Context())
	defer interrupt()
	reader, writer := io.Pipe()
	exit := make(chan cli.Exit, 1)
	go func() {
		defer writer.Close()
		exit <- command.Run(ctx, []string{"kubectl-shoal", "status", "-w", "--kubeconfig", c.Kubeconfig}, genericiooptions.IOStreams{Out: writer, ErrOut: writer})
	}()
	lines := bufio.NewScanner(reader)
	await := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			require.True(t, lines.Scan(), "the watch ended before it said %q", text)
		}
	}

	await("RuntimeRollout gvisor")
	c.ControlPlane.StopAPIServer()
	await("The API server doesn't answer")
	expect(c, cli.Failure, "status")
	interrupt()
	_, err := io.Copy(io.Discard, reader)
	require.NoError(t, err)
	assert.Equal(t, cli.Interrupted, <-exit)
}
