package controller_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/payloads"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
)

type object = *ccruntime.CcRuntime

const (
	nodeNamespace     = "shoal-nodes"
	originalNamespace = "confidential-containers-system"
)

var (
	running *cluster.Cluster
	pools   atomic.Int32
)

// shared is one cluster with both charts, on which each test has a pool of nodes to itself.
var shared = sync.OnceValue(func() (err error) {
	ctx := context.Background()
	// The services run on a node that is no worker, and so in no CcRuntime's selection.
	if running, err = cluster.Start(ctx, cluster.Options{}); err != nil {
		return err
	}
	return errors.Join(running.Kubelet.AddNodes(ctx, simnode.Node{Name: "system", Labels: map[string]string{simnode.ControlPlaneLabel: ""}}),
		payloads.AddKnown(running.Kubelet),
		running.Install(ctx, "runtime-rollout"), running.Install(ctx, "cc-runtime"))
})

func TestMain(m *testing.M) {
	cluster.Register(ccruntime.AddToScheme)
	m.Run()
	if running != nil {
		running.Close()
	}
}

func read(t *testing.T, file string) (parsed object) {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(text, &parsed))
	return parsed
}

// pool is a test's nodes, and a CcRuntime for them that is not yet created.
type pool struct {
	*testkit.Cluster
	name, class string
	nodes       []string
	object      object
}

var kvm = simhost.Options{KVM: true}

func newPool(t *testing.T, hosts ...simhost.Options) *pool {
	if testing.Short() {
		t.Skip("needs the embedded cluster")
	}
	t.Parallel()
	require.NoError(t, shared())
	p := &pool{Cluster: testkit.Use(t, running), name: fmt.Sprint("pool", pools.Add(1)), object: read(t, "../../examples/hooks.yaml")}
	for i, host := range hosts {
		p.nodes = append(p.nodes, fmt.Sprintf("%s-%d", p.name, i))
		p.AddNodes(simnode.Node{Name: p.nodes[i], Labels: map[string]string{"pool": p.name}, Host: host})
	}
	p.class, p.object.Name = "kata-"+p.name, p.name
	p.object.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": p.name}}
	p.object.Spec.Config.RuntimeClasses, p.object.Spec.Config.DefaultRuntimeClassName = []ccruntime.RuntimeClass{{Name: p.class}}, ""
	return p
}

func (p *pool) withoutHooks() *pool {
	p.object.Spec.Config.PreInstall, p.object.Spec.Config.PostUninstall = ccruntime.Hook{}, ccruntime.Hook{}
	return p
}

func (p *pool) create() { testkit.Create(p.Cluster, p.object) }

func (p *pool) ready() ccruntime.Status { return testkit.WaitReady[object](p.Cluster, p.name).Status }

func (p *pool) install() ccruntime.Status {
	p.create()
	return p.ready()
}

func (p *pool) edit(change func(*ccruntime.Spec)) {
	testkit.Edit(p.Cluster, p.name, func(o object) { change(&o.Spec) })
}

func (p *pool) setImage(image string) {
	p.edit(func(spec *ccruntime.Spec) { spec.Config.PayloadImage = image })
}

func (p *pool) await(done func(ccruntime.Status) bool) ccruntime.Status {
	return testkit.WaitFor(p.Cluster, p.name, func(o object) bool { return done(o.Status) }).Status
}

func (p *pool) remove() {
	testkit.Delete[object](p.Cluster, p.name)
	assertNothingLeft(p.Cluster, p.name, p.nodes...)
}

// startSandbox returns once a pod under the pool's class runs on the node.
func (p *pool) startSandbox(node string) (key string) {
	pod := testkit.Create(p.Cluster, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "sandbox-" + node},
		Spec: corev1.PodSpec{
			RuntimeClassName: &p.class, NodeSelector: map[string]string{corev1.LabelHostname: node},
			Containers: []corev1.Container{{Name: "main", Image: "example.com/app"}},
		},
	})
	testkit.WaitFor(p.Cluster, cluster.KeyOf(pod), func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	return cluster.KeyOf(pod)
}

// installed is the image whose files are on the node, or nothing.
func installed(c *testkit.Cluster, node string) string {
	text, _ := os.ReadFile(c.Kubelet.Host(node).Path(payloads.VersionFile))
	return string(text)
}

func configOf(c *testkit.Cluster, node string) string {
	text, err := os.ReadFile(c.Kubelet.Host(node).ConfigFile())
	c.Must(err)
	return string(text)
}

// assertNothingLeft waits until the CcRuntime is gone.
func assertNothingLeft(c *testkit.Cluster, name string, nodes ...string) {
	c.T.Helper()
	testkit.WaitGone[object](c, name)
	rollout := "ccruntime-" + name
	assert.False(c.T, testkit.Exists[*v1alpha1.RuntimeRollout](c, rollout))
	assert.Empty(c.T, testkit.List[*nodev1.RuntimeClass](c, "", v1alpha1.RolloutLabel+"="+rollout))
	c.Eventually(func(t *assert.CollectT) {
		assert.Empty(t, testkit.List[*corev1.Pod](c, nodeNamespace, v1alpha1.RolloutLabel+"="+rollout))
	})
	for _, name := range nodes {
		node, host := testkit.Get[*corev1.Node](c, name), c.Kubelet.Host(name)
		assert.NotRegexp(c.T, `shoal\.dev|containers\.(io|org)|cc-p`, fmt.Sprint(node.Labels, node.Annotations))
		assert.NotRegexp(c.T, "kata|enclave", strings.Join(host.Handlers(), " "))
		assert.True(c.T, host.Running())
		assert.NoFileExists(c.T, host.Path(payloads.VersionFile))
		assert.NoFileExists(c.T, host.Path(payloads.HookFile))
	}
}
