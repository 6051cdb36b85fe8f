package kindcluster

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/testkit/programs"
	"shoal.dev/tools/workspace"
)

// Patience bounds each wait. It is generous, as three nodes may share two busy cores.
const Patience = 5 * time.Minute

// Eventually repeats check until all its assertions hold.
func Eventually(t testing.TB, what string, check func(t *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, 500*time.Millisecond, "waiting until %s", what)
}

// Kubectl runs kubectl and returns its output.
func (c *Cluster) Kubectl(t require.TestingT, args ...string) string {
	out, err := c.run("kubectl", args)
	require.NoError(t, err)
	return out
}

// Helm runs Helm in Shoal's namespace and returns its output.
func (c *Cluster) Helm(t require.TestingT, args ...string) string {
	out, err := c.run("helm", append([]string{"--namespace=" + Namespace}, args...))
	require.NoError(t, err)
	return out
}

func (c *Cluster) run(program string, args []string) (string, error) {
	path, err := programs.Path(context.Background(), program)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	out, err := workspace.Command{Env: []string{"KUBECONFIG=" + c.Kubeconfig}}.Run(ctx, path, args...)
	return string(out), err
}

// Apply applies YAML text, or a typed object with its TypeMeta set.
func (c *Cluster) Apply(t testing.TB, manifest any) {
	t.Helper()
	text, isText := manifest.(string)
	if !isText {
		data, err := yaml.Marshal(manifest)
		require.NoError(t, err)
		text = string(data)
	}
	file := filepath.Join(t.TempDir(), "manifest.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	c.Kubectl(t, "apply", "--filename", file)
}

// Get reads the object or list at an API path, such as /api/v1/nodes/NAME.
func Get[T any](t require.TestingT, c *Cluster, path string) (object T) {
	data, err := c.Client.CoreV1().RESTClient().Get().AbsPath(path).DoRaw(context.Background())
	require.NoError(t, err, "GET %s", path)
	require.NoError(t, json.Unmarshal(data, &object))
	return object
}

// Pod reads a pod of the default namespace.
func (c *Cluster) Pod(t require.TestingT, name string) corev1.Pod {
	return Get[corev1.Pod](t, c, "/api/v1/namespaces/default/pods/"+name)
}

// NodeObject reads a node's Node.
func (c *Cluster) NodeObject(t require.TestingT, node Node) corev1.Node {
	return Get[corev1.Node](t, c, "/api/v1/nodes/"+node.Name)
}

// SleepingPod is the spec of a busybox that idles under a RuntimeClass.
func (c *Cluster) SleepingPod(t testing.TB, class string) corev1.PodSpec {
	return corev1.PodSpec{
		RuntimeClassName:              &class,
		TerminationGracePeriodSeconds: ptr.To[int64](1),
		Containers:                    []corev1.Container{{Name: "main", Image: c.BusyboxImage(t), Command: []string{"sleep", "86400"}}},
	}
}

// StartPod has the scheduler put a SleepingPod on a node, and waits until it runs. It is deleted when t ends.
func (c *Cluster) StartPod(t testing.TB, name, class string, node Node) corev1.Pod {
	t.Helper()
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: c.SleepingPod(t, class)}
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	_, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), &pod, metav1.CreateOptions{})
	require.NoError(t, err)
	c.Cleanup(t, func() { c.Kubectl(t, "delete", "pod", name, "--ignore-not-found") })
	Eventually(t, "pod "+name+" runs", func(t *assert.CollectT) {
		pod = c.Pod(t, name)
		require.Equal(t, corev1.PodRunning, pod.Status.Phase)
		assert.True(t, pod.Status.ContainerStatuses[0].Ready)
	})
	return pod
}

// Cleanup is t.Cleanup for a test that passes. One that fails logs the cluster's state and leaves it so:
// `make e2e` runs no further test, and undoing would only wait on what is stuck.
func (c *Cluster) Cleanup(t testing.TB, undo func()) {
	t.Cleanup(func() {
		if !t.Failed() {
			undo()
		} else if !c.reported {
			c.reported = true
			c.report(t)
		}
	})
}

func (c *Cluster) report(t testing.TB) {
	for _, args := range [][]string{
		{"get", "nodes,pods", "--all-namespaces", "--output=wide"},
		{"get", "shoal", `--output=jsonpath={range .items[*]}{.kind}/{.metadata.name}: {.status}{"\n"}{end}`},
		{"events", "--all-namespaces", "--types=Warning"},
		{"logs", "--namespace=" + Namespace, "--selector=!none", "--prefix", "--tail=40", "--ignore-errors"},
		{"logs", "--namespace=" + NodeNamespace, "--selector=!none", "--prefix", "--tail=40", "--ignore-errors", "--all-containers"},
	} {
		out, err := c.run("kubectl", args)
		if err != nil {
			out = err.Error()
		}
		t.Logf("kubectl %v\n%s", args, out)
	}
}
