// Package kindcluster gives tests a kind cluster, and Shoal's images and charts on it.
package kindcluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	checkout "shoal.dev/shared/testkit/workspace"
	"shoal.dev/tools/workspace"
)

// The variables that change a run. docs/releasing.md describes them.
var (
	clusterName  = cmp.Or(os.Getenv("E2E_CLUSTER"), "shoal-e2e")
	nodeImage    = os.Getenv("E2E_NODE_IMAGE")
	gVisorDir    = os.Getenv("E2E_GVISOR_DIR")
	busyboxImage = cmp.Or(os.Getenv("E2E_BUSYBOX_IMAGE"), "docker.io/library/busybox:1.37.0")
	keep         = os.Getenv("E2E_KEEP") != ""
)

// Cluster has one control plane and two workers. Tests take turns on it, and leave it as they found it.
type Cluster struct {
	Workspace  *workspace.Workspace
	Client     kubernetes.Interface
	Kubeconfig string
	// Nodes are all three, and Workers the two, by name.
	Nodes, Workers []Node

	// loaded names the images that are on the workers.
	loaded map[string]bool
	// reported is set once a failure has logged the state of the cluster.
	reported bool
}

// Run creates the cluster, calls tests, and deletes it again. A second run under the same name waits for the first.
func Run(tests func(*Cluster) error) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(cache, "shoal", clusterName+".kubeconfig")
	return checkout.Locked(kubeconfig+".run", func() (err error) {
		provider := kind.NewProvider(kind.ProviderWithDocker())
		if keep {
			defer fmt.Printf("The cluster %s is kept: export KUBECONFIG=%s\n", clusterName, kubeconfig)
		} else {
			defer func() { err = errors.Join(err, provider.Delete(clusterName, kubeconfig)) }()
		}
		if err := create(provider, kubeconfig); err != nil {
			return fmt.Errorf("creating the kind cluster, which needs a running Docker engine: %w", err)
		}
		cluster, err := connect(provider, kubeconfig)
		if err != nil {
			return err
		}
		return tests(cluster)
	})
}

func create(provider *kind.Provider, kubeconfig string) error {
	existing, err := provider.List()
	if err != nil {
		return err
	}
	if keep && slices.Contains(existing, clusterName) {
		return provider.ExportKubeConfig(clusterName, kubeconfig, false)
	}
	if err := provider.Delete(clusterName, kubeconfig); err != nil { // What a killed run left.
		return err
	}
	fmt.Println("Creating the kind cluster", clusterName)
	config := &v1alpha4.Cluster{Nodes: []v1alpha4.Node{
		{Role: v1alpha4.ControlPlaneRole}, {Role: v1alpha4.WorkerRole}, {Role: v1alpha4.WorkerRole},
	}}
	return provider.Create(clusterName,
		kind.CreateWithV1Alpha4Config(config),
		kind.CreateWithNodeImage(nodeImage),
		kind.CreateWithKubeconfigPath(kubeconfig),
		kind.CreateWithWaitForReady(3*time.Minute))
}

func connect(provider *kind.Provider, kubeconfig string) (*Cluster, error) {
	w, err := workspace.Find()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout = -1, time.Minute
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Workspace: w, Client: client, Kubeconfig: kubeconfig, loaded: map[string]bool{}}

	containers, err := provider.ListInternalNodes(clusterName)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(containers, func(a, b nodes.Node) int { return strings.Compare(a.String(), b.String()) })
	for _, container := range containers {
		node := Node{Name: container.String(), container: container}
		c.Nodes = append(c.Nodes, node)
		if strings.Contains(node.Name, "-worker") {
			c.Workers = append(c.Workers, node)
		}
	}
	return c, nil
}

// Node is the container that plays a node.
type Node struct {
	Name      string
	container nodes.Node
}

// Node finds a node by name.
func (c *Cluster) Node(t testing.TB, name string) Node {
	t.Helper()
	i := slices.IndexFunc(c.Nodes, func(node Node) bool { return node.Name == name })
	require.GreaterOrEqual(t, i, 0, "no node is called %q", name)
	return c.Nodes[i]
}

// Shell runs a script as root on the node, with args as $1 and on, and returns its output.
func (n Node) Shell(t require.TestingT, script string, args ...string) string {
	// Not a test's own context, which has ended by the time its clean-up runs.
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := n.container.CommandContext(ctx, "bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	require.NoError(t, command.SetStdout(&stdout).SetStderr(&stderr).Run(), "on %s: %s%s", n.Name, &stdout, &stderr)
	return stdout.String()
}

// WriteFile puts a file on the node, and makes its folder.
func (n Node) WriteFile(t testing.TB, path, content string) {
	t.Helper()
	require.NoError(t, nodeutils.WriteFile(n.container, path, content))
}
