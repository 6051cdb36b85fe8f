// Package test runs the controller and the agent on the embedded cluster, through the real chart.
package test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
)

const (
	service       = "runtime-rollout"
	nodeNamespace = "shoal-nodes"
	poolLabel     = "example.com/pool"

	imageV1 = "example.com/payload:1"
	imageV2 = "example.com/payload:2"
	// imageHangs has a shim that keeps containerd from starting.
	imageHangs = "example.com/payload:hangs"
	imageApp   = "example.com/app:1"

	goodShim = "#!/bin/sh\nexit 0\n"
	shimPath = "/bundle/containerd-shim-test-v2"
)

type (
	rollout = v1alpha1.RuntimeRollout
	spec    = v1alpha1.RuntimeRolloutSpec
)

// startCluster gives a cluster with the chart, and one node for the controller that no test selects.
func startCluster(t *testing.T) *testkit.Cluster {
	c := testkit.Start(t, testkit.Options{Nodes: 1})
	c.AddImage(imageV1, map[string]string{shimPath: goodShim, "/bundle/version": "1"})
	c.AddImage(imageV2, map[string]string{shimPath: goodShim, "/bundle/version": "2"})
	c.AddImage(imageHangs, map[string]string{shimPath: "#!/bin/sh\nexec sleep 600\n"})
	c.Kubelet.SetBehavior(imageApp, simnode.Behavior{Play: simnode.KeepRunning})
	c.Install(service)
	return c
}

// pool is one test's nodes. Its rollout, handler and class have the pool's name, so tests can share a cluster.
type pool struct {
	*testkit.Cluster
	name  string
	nodes []string
}

var pools atomic.Int32

func newPool(c *testkit.Cluster, nodes int) *pool {
	p := &pool{Cluster: c, name: fmt.Sprint("pool", pools.Add(1))}
	for range nodes {
		p.join(simnode.Node{})
	}
	return p
}

// inParallel runs each scenario on one cluster.
func inParallel(t *testing.T, scenarios map[string]func(*testing.T, *testkit.Cluster)) {
	c := startCluster(t)
	for name, scenario := range scenarios {
		c.Run(name, func(t *testing.T, c *testkit.Cluster) {
			t.Parallel()
			scenario(t, c)
		})
	}
}

func (p *pool) join(node simnode.Node) string {
	node.Name = fmt.Sprintf("%s-%c", p.name, 'a'+len(p.nodes))
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	node.Labels[poolLabel] = p.name
	node.Host.StartTimeout = 2 * time.Second
	p.AddNodes(node)
	p.nodes = append(p.nodes, node.Name)
	return node.Name
}

func (p *pool) rollout(changes ...func(*spec)) *rollout {
	r := &rollout{ObjectMeta: metav1.ObjectMeta{Name: p.name}, Spec: v1alpha1.RuntimeRolloutSpec{
		NodeSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: poolLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{p.name}},
		}},
		Runtime: v1alpha1.Runtime{
			Payload:  &v1alpha1.Payload{Image: imageV1},
			Handlers: []v1alpha1.Handler{{Name: p.name, Shim: filepath.Base(shimPath)}},
		},
		RuntimeClasses: []v1alpha1.RuntimeClass{{Name: p.name, Handler: p.name}},
	}}
	for _, change := range changes {
		change(&r.Spec)
	}
	return r
}

func (p *pool) create(changes ...func(*spec)) {
	testkit.Create(p.Cluster, p.rollout(changes...))
}

func (p *pool) install(changes ...func(*spec)) *rollout {
	p.create(changes...)
	return p.ready()
}

func (p *pool) edit(change func(*spec)) {
	testkit.Edit(p.Cluster, p.name, func(r *rollout) { change(&r.Spec) })
}

func withImage(image string) func(*spec) {
	return func(s *spec) { s.Payload.Image = image }
}

func (p *pool) retry() {
	testkit.Edit(p.Cluster, p.name, func(r *rollout) {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.RetryAnnotation, time.Now().String())
	})
}

func (p *pool) ready() *rollout { return testkit.WaitReady[*rollout](p.Cluster, p.name) }

func (p *pool) reason(reason string) string {
	return testkit.WaitReason[*rollout](p.Cluster, p.name, reason).Message
}

func (p *pool) counts(done func(v1alpha1.NodeCounts) bool) *rollout {
	return testkit.WaitFor(p.Cluster, p.name, func(r *rollout) bool { return done(r.Status.Nodes) })
}

func (p *pool) uninstall() {
	testkit.Delete[*rollout](p.Cluster, p.name)
	testkit.WaitGone[*rollout](p.Cluster, p.name)
}

func (p *pool) host(node string) *simhost.Host { return p.Kubelet.Host(node) }

func (p *pool) serves(node *corev1.Node) bool {
	return node.Labels[v1alpha1.HandlerLabel(p.name)] == "true"
}

func (p *pool) waitServes(node string, serves bool) {
	testkit.WaitFor(p.Cluster, node, func(node *corev1.Node) bool { return p.serves(node) == serves })
}

func (p *pool) recordOn(node *corev1.Node) (record v1alpha1.NodeRecord) {
	if text, found := node.Annotations[v1alpha1.RecordAnnotationPrefix+p.name]; found {
		require.NoError(p.T, json.Unmarshal([]byte(text), &record))
	}
	return record
}

func (p *pool) nodePods() []*corev1.Pod {
	return testkit.List[*corev1.Pod](p.Cluster, nodeNamespace, v1alpha1.RolloutLabel+"="+p.name)
}

// startSandbox runs a pod under the pool's class on the node, and returns its key.
func (p *pool) startSandbox(node string) string {
	pod := testkit.Create(p.Cluster, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "on-" + node, Labels: map[string]string{poolLabel: p.name}},
		Spec: corev1.PodSpec{
			RuntimeClassName: ptr.To(p.name), NodeSelector: map[string]string{corev1.LabelHostname: node},
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "app", Image: imageApp}},
		},
	})
	key := "default/" + pod.Name
	testkit.WaitFor(p.Cluster, key, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	return key
}

// files maps each path on the node to its content, but for /run, which a reboot clears.
func (p *pool) files(node string) map[string]string {
	files, root := map[string]string{}, os.DirFS(p.Kubelet.Root(node))
	require.NoError(p.T, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if path == "run" {
			return fs.SkipDir
		}
		content, _ := fs.ReadFile(root, path) // Empty for a folder.
		files[path] = string(content)
		return err
	}))
	return files
}

// assertNothingLeft checks the cluster's side of an uninstall.
func (p *pool) assertNothingLeft() {
	for _, node := range testkit.List[*corev1.Node](p.Cluster, "", poolLabel+"="+p.name) {
		for _, keys := range []map[string]string{node.Labels, node.Annotations} {
			for key := range keys {
				assert.NotContains(p.T, key, "shoal.dev/"+p.name)
			}
		}
		assert.NotContains(p.T, p.host(node.Name).Handlers(), p.name)
	}
	assert.Empty(p.T, p.nodePods())
	assert.Empty(p.T, testkit.List[*nodev1.RuntimeClass](p.Cluster, "", v1alpha1.RolloutLabel+"="+p.name))
	assert.Empty(p.T, testkit.List[*appsv1.ControllerRevision](p.Cluster, nodeNamespace, v1alpha1.RolloutLabel+"="+p.name))
}
