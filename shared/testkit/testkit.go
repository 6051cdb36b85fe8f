// Package testkit runs tests on the embedded cluster. It is package cluster with errors turned into test failures.
//
//	c := testkit.Start(t, testkit.Options{Nodes: 3})
//	c.Install("runtime-rollout")
//	c.ApplyFile("examples/gvisor.yaml")
//	testkit.WaitReady[*v1alpha1.RuntimeRollout](c, "gvisor")
//
// Objects are named by key: "namespace/name", or "name" if they have no namespace.
// A test that fails prints the end of each container's log.
package testkit

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/simnode"
)

// Timeout bounds each call and wait. It is generous, because only a failing test reaches it.
const Timeout = 2 * time.Minute

// Options configures a cluster.
type Options = cluster.Options

// Cluster is an embedded cluster in the hands of one test.
type Cluster struct {
	*cluster.Cluster
	T testing.TB
}

// Start gives the test a cluster of its own. With -short, it skips the test.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the embedded cluster")
	}
	started, err := cluster.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(started.Close)
	return Use(t, started)
}

// Use gives the test a cluster that is already running, such as one that TestMain started for the package.
func Use(t testing.TB, running *cluster.Cluster) *Cluster {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("logs:\n" + running.LogTails("*_*", 30) + running.LogTails("simulated-nodes", 10))
		}
	})
	return &Cluster{running, t}
}

// Run runs a subtest on the same cluster.
func (c *Cluster) Run(name string, test func(t *testing.T, c *Cluster)) bool {
	c.T.Helper()
	return c.T.(*testing.T).Run(name, func(t *testing.T) { test(t, &Cluster{c.Cluster, t}) })
}

// Context ends after Timeout. Unlike the test's own, it also serves in a clean-up.
func (c *Cluster) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	c.T.Cleanup(cancel)
	return ctx
}

// Must fails the test on an error, as in c.Must(c.Kubelet.Reboot(c.Context(), "node-1")).
func (c *Cluster) Must(err error) {
	c.T.Helper()
	require.NoError(c.T, err)
}

// Install installs or upgrades charts/<chart> with Helm, and waits for its service. Values are "key=value", or Helm's flags.
func (c *Cluster) Install(chart string, values ...string) {
	c.T.Helper()
	// With a cold cache, this builds Helm and the service's commands.
	ctx, cancel := context.WithTimeout(context.Background(), 5*Timeout)
	defer cancel()
	c.Must(c.Cluster.Install(ctx, chart, values...))
}

// Uninstall removes a release.
func (c *Cluster) Uninstall(release string) {
	c.T.Helper()
	c.Must(c.Cluster.Uninstall(c.Context(), release))
}

// Apply applies YAML text, strictly. To see it refused, call c.Cluster.Apply.
func (c *Cluster) Apply(manifest string) []*unstructured.Unstructured {
	c.T.Helper()
	objects, err := c.Cluster.Apply(c.Context(), manifest)
	c.Must(err)
	return objects
}

// ApplyFile is Apply for a file.
func (c *Cluster) ApplyFile(path string) []*unstructured.Unstructured {
	c.T.Helper()
	manifest, err := os.ReadFile(path)
	c.Must(err)
	return c.Apply(string(manifest))
}

// InstallModuleCRDs applies the CRD files that match globs in a Go module, such as github.com/openshift/api.
func (c *Cluster) InstallModuleCRDs(module string, patterns ...string) {
	c.T.Helper()
	c.Must(c.Cluster.InstallModuleCRDs(c.Context(), module, patterns...))
}

// StopService shuts a service down, until StartService.
func (c *Cluster) StopService(service string) {
	c.T.Helper()
	c.Must(c.Cluster.StopService(c.Context(), service))
}

// StartService undoes StopService.
func (c *Cluster) StartService(service string) {
	c.T.Helper()
	c.Must(c.Cluster.StartService(c.Context(), service))
}

// KillService kills a service, and waits until it is back.
func (c *Cluster) KillService(service string) {
	c.T.Helper()
	c.Must(c.Cluster.KillService(c.Context(), service))
}

// AddImage gives an image files, by path and content.
func (c *Cluster) AddImage(image string, files map[string]string) {
	c.T.Helper()
	c.Must(c.Kubelet.AddImage(image, files))
}

// AddNodes joins nodes, and waits until they are Ready. c.Kubelet has the other things that can happen to a node.
func (c *Cluster) AddNodes(nodes ...simnode.Node) {
	c.T.Helper()
	c.Must(c.Kubelet.AddNodes(c.Context(), nodes...))
}

// Requests returns all of the audit log so far.
func (c *Cluster) Requests() audit.Requests {
	c.T.Helper()
	requests, err := c.Audit.Read()
	c.Must(err)
	return requests
}

// Record returns a function that lists the requests made since this call.
func (c *Cluster) Record() func() audit.Requests {
	c.T.Helper()
	log, err := c.Audit.FromNow()
	c.Must(err)
	return func() audit.Requests {
		c.T.Helper()
		requests, err := log.Read()
		c.Must(err)
		return requests
	}
}
