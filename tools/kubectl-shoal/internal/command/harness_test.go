package command_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"shoal.dev/shared/testkit"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/command"
)

type outcome struct {
	exit     cli.Exit
	out, err string
}

// run runs a command line of the plugin as the cluster's administrator.
func run(c *testkit.Cluster, stdin, line string) outcome {
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	args := append([]string{"kubectl-shoal", "--kubeconfig=" + c.Kubeconfig, "--cache-dir=" + c.T.TempDir()}, strings.Fields(line)...)
	return outcome{command.Run(c.Context(), args, streams), out.String(), errOut.String()}
}

// expect runs a command line that must end with the exit code, and returns all that it printed.
func expect(c *testkit.Cluster, exit cli.Exit, line string) string {
	c.T.Helper()
	got := run(c, "", line)
	require.Equal(c.T, exit, got.exit, "%s\n%s%s", line, got.out, got.err)
	return got.out + got.err
}

// planned is the part of plan's JSON that scripts rely on.
type planned struct {
	Action, Refusal string
	Changes         bool
	Details         struct {
		Revision, Held string
		Nodes          []plannedNode
	}
}

type plannedNode struct {
	Name, Action, Reason             string
	RestartsRuntime, Drains, Reboots bool
	Evicts, WaitsFor                 []string
}

func plan(c *testkit.Cluster, manifest string) planned {
	c.T.Helper()
	got := run(c, manifest, "plan -f - -o json")
	var list struct{ Items []planned }
	require.NoError(c.T, json.Unmarshal([]byte(got.out), &list), got.err)
	require.Len(c.T, list.Items, 1)
	require.Equal(c.T, list.Items[0].Refusal != "", got.exit == cli.NeedsAttention)
	return list.Items[0]
}

func (p planned) actions() (actions []string) {
	for _, node := range p.Details.Nodes {
		actions = append(actions, node.Name+" "+node.Action)
	}
	return actions
}

// gvisor is a manifest, with further lines of spec.
func gvisor(version string, more ...string) string {
	return fmt.Sprintf(`apiVersion: shoal.dev/v1alpha1
kind: RuntimeRollout
metadata: {name: gvisor}
spec:
  payload: {image: "example.com/gvisor:%s"}
  handlers: [{name: runsc, shim: containerd-shim-runsc-v1, options: {TypeUrl: io.containerd.runsc.v1.options}}]
  runtimeClasses: [{name: gvisor, handler: runsc}]
  %s
`, version, strings.Join(more, "\n  "))
}
