package machineconfig

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const (
	plain, withKata = "rendered-worker-1", "rendered-kata-oc-1"
	role            = "node-role.kubernetes.io/kata-oc"
	handlerLabel    = v1alpha1.HandlerLabelPrefix + "kata"
)

// world is a rollout whose pool is rendered, and nodes that the MCO has yet to change.
type world struct {
	in *plan.Input
	Cluster
	sandboxes map[string]bool
}

func newWorld(nodes int) *world {
	rollout := &v1alpha1.RuntimeRollout{ObjectMeta: metav1.ObjectMeta{Name: "kata"}, Spec: v1alpha1.RuntimeRolloutSpec{Runtime: v1alpha1.Runtime{
		Handlers: []v1alpha1.Handler{{Name: "kata"}},
		MachineConfig: &v1alpha1.MachineConfig{
			Name: "50-kata", Pool: "kata-oc", Extensions: []string{"sandboxed-containers"}, Logging: &v1alpha1.Logging{Name: "log", Level: "info"},
		},
	}}}
	pool, _ := desiredPool(rollout)
	pool.Spec.Configuration.Name = withKata
	w := &world{sandboxes: map[string]bool{}, Cluster: Cluster{
		Pools:   map[string]*mcfgv1.MachineConfigPool{pool.Name: pool, "worker": {ObjectMeta: metav1.ObjectMeta{Name: "worker"}}},
		Configs: map[string]Config{plain: {}, withKata: {Extensions: []string{"usbguard", "sandboxed-containers"}, LogLevel: "info"}},
	}}
	w.in = &plan.Input{
		Rollout: rollout, Selector: labels.SelectorFromSet(labels.Set{"wanted": "true"}), Now: time.Unix(1e9, 0),
		Target: "r1", Revisions: map[string]*v1alpha1.Runtime{"r1": &rollout.Spec.Runtime},
		Sandboxes: func(node string) []plan.Sandbox {
			if w.sandboxes[node] {
				return []plan.Sandbox{{Name: "default/app", Handler: "kata"}}
			}
			return nil
		},
	}
	for i := range nodes {
		w.Nodes = append(w.Nodes, Node{
			Node:    &plan.Node{Name: fmt.Sprint("node-", i), Ready: corev1.ConditionTrue, Labels: map[string]string{"wanted": "true"}},
			Current: plain, Desired: plain, State: "Done",
		})
	}
	return w
}

// step makes one plan's changes.
func (w *world) step() Plan {
	next := Next(w.in, w.Cluster)
	for _, change := range next.Changes {
		for key, value := range change.Patch.Labels {
			if delete(change.Node.Labels, key); value != nil {
				change.Node.Labels[key] = *value
			}
		}
		if change.Node.Records = nil; change.Patch.Record != nil {
			change.Node.Records = []plan.Record{{Rollout: "kata", NodeRecord: *change.Patch.Record}}
		}
		if change.Patch.Taints != nil {
			change.Node.Taints = *change.Patch.Taints
		}
	}
	return next
}

// advance is the MCO's next move on a node.
func (w *world) advance(i int) {
	n := &w.Nodes[i]
	if n.State != "Done" {
		n.Current, n.State = n.Desired, "Done"
	} else if target := map[bool]string{false: plain, true: withKata}[n.hasLabel(role)]; target != n.Current {
		n.Desired, n.State = target, "Working"
	}
}

func (w *world) converge() Plan {
	for range 8 {
		w.step()
		for i := range w.Nodes {
			w.advance(i)
		}
	}
	return w.step()
}

func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(4)
		pick := func() int { return rapid.IntRange(0, 3).Draw(t, "node") }
		flip := func() bool { return rapid.Bool().Draw(t, "on") }
		t.Repeat(map[string]func(*rapid.T){
			"advance": func(*rapid.T) { w.advance(pick()) },
			"select":  func(*rapid.T) { w.Nodes[pick()].Labels["wanted"] = fmt.Sprint(flip()) },
			"pause":   func(*rapid.T) { w.in.Rollout.Spec.Strategy.Paused = flip() },
			"sandbox": func(*rapid.T) {
				n := w.Nodes[pick()]
				w.sandboxes[n.Name] = flip() && (w.sandboxes[n.Name] || n.hasLabel(handlerLabel))
			},
			"degrade": func(*rapid.T) {
				if n := &w.Nodes[pick()]; n.State == "Working" {
					n.State = "Degraded"
				}
			},
			"plan": func(t *rapid.T) {
				var members []bool
				for _, n := range w.Nodes {
					members = append(members, n.hasLabel(role))
				}
				w.step()
				for i, n := range w.Nodes {
					require.False(t, w.in.Rollout.Spec.Strategy.Paused && members[i] != n.hasLabel(role), "a node moved during a pause")
				}
			},
			"": func(t *rapid.T) {
				for _, n := range w.Nodes {
					if w.sandboxes[n.Name] || n.hasLabel(handlerLabel) {
						require.True(t, n.hasLabel(role) && n.Current == withKata && n.Desired == withKata, "%s may run a sandbox, and is losing or lacks the runtime", n.Name)
					}
				}
			},
		})

		clear(w.sandboxes)
		w.in.Rollout.Spec.Strategy.Paused = false
		settled := w.converge()
		require.Empty(t, settled.Changes)
		require.Equal(t, settled.Status.Nodes.Selected, settled.Status.Nodes.Updated)
		require.Zero(t, settled.Status.Nodes.Removing)

		w.in.Rollout.DeletionTimestamp = &metav1.Time{}
		require.True(t, w.converge().Withdraw)
		for _, n := range w.Nodes {
			require.Len(t, n.Labels, 1)
			require.Empty(t, n.Records)
		}
	})
}

func TestOutcomes(t *testing.T) {
	for name, test := range map[string]struct {
		installed    bool
		change       func(*world, *Node)
		reason, text string
		member, open bool
	}{
		"an upgrade of OpenShift": {true, func(w *world, n *Node) {
			w.Configs["rendered-kata-oc-2"] = w.Configs[withKata]
			w.Pools["kata-oc"].Spec.Configuration.Name, n.Desired, n.State, n.Ready = "rendered-kata-oc-2", "rendered-kata-oc-2", "Working", corev1.ConditionUnknown
		}, "RolledOut", "1 of 1", true, true},
		"a pool that has yet to render": {false, func(w *world, _ *Node) { w.Configs[withKata] = Config{} }, v1alpha1.ReasonRendering, "kata-oc", false, false},
		"a log level that has yet to render": {true, func(w *world, _ *Node) {
			w.in.Rollout.Spec.MachineConfig.Logging.Level = "debug"
		}, v1alpha1.ReasonRendering, "kata-oc", true, true},
		"another's log level": {true, func(w *world, _ *Node) {
			w.Configs[withKata] = Config{Extensions: []string{"sandboxed-containers"}, LogLevel: "warn"}
		}, "RolledOut", "1 of 1", true, true},
		"a refused log level": {true, func(w *world, _ *Node) {
			w.Logging = &mcfgv1.ContainerRuntimeConfig{}
			w.Logging.Status.Conditions = []mcfgv1.ContainerRuntimeConfigCondition{{Type: mcfgv1.ContainerRuntimeConfigFailure, Message: "too many"}}
		}, "LoggingRefused", "too many", true, true},
		"a handler that isn't served": {true, func(_ *world, n *Node) { n.Handlers = []string{"runc"} }, "NodesFailed", "doesn't serve the handler kata", true, false},
		"a degraded node":             {true, func(_ *world, n *Node) { n.State, n.Reason = "Degraded", "disk" }, "NodesFailed", "node node-0: disk", true, true},
		"a node of another pool": {false, func(w *world, _ *Node) {
			w.Pools["infra"] = &mcfgv1.MachineConfigPool{Spec: mcfgv1.MachineConfigPoolSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"wanted": "true"}}}}
		}, "NoEligibleNodes", "in MachineConfigPool infra", false, false},
		"a node that is down":      {false, func(_ *world, n *Node) { n.Ready = corev1.ConditionFalse }, "NoEligibleNodes", "not Ready", false, false},
		"a node that is unmanaged": {false, func(_ *world, n *Node) { n.Current = "" }, "NoEligibleNodes", "doesn't manage", false, false},
		"a skip label":             {false, func(_ *world, n *Node) { n.Labels[v1alpha1.SkipLabel] = "True" }, "NoEligibleNodes", v1alpha1.SkipLabel, false, false},
		"a cordoned node":          {false, func(_ *world, n *Node) { n.Unschedulable = true }, "Progressing", "node-0 is cordoned", true, false},
		"a refused spec":           {true, func(w *world, _ *Node) { w.in.Refused, w.in.Selector = true, labels.Nothing() }, "RolledOut", "", true, true},
		"a paused worker pool": {true, func(w *world, n *Node) {
			w.Pools["worker"].Spec.Paused, n.Labels["wanted"] = true, "false"
		}, "PoolPaused", "MachineConfigPool worker", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1)
			if test.installed {
				require.Equal(t, kit.StateDone, w.converge().Outcome.State)
			}
			test.change(w, &w.Nodes[0])
			w.step()
			w.step()
			last := w.step()
			assert.Empty(t, last.Changes)
			assert.Equal(t, test.reason, last.Outcome.Reason)
			assert.Contains(t, last.Outcome.Message, test.text)
			assert.Equal(t, test.member, w.Nodes[0].hasLabel(role), "in the pool")
			assert.Equal(t, test.open, w.Nodes[0].hasLabel(handlerLabel), "takes sandboxes")
		})
	}
}

func TestADroppedKernelArgumentIsNotDoneUntilItIsGone(t *testing.T) {
	w := newWorld(1)
	spec, without := w.in.Rollout.Spec.MachineConfig, w.in.Rollout.Spec.Runtime.DeepCopy()
	spec.KernelArguments = []string{"kvm_intel.tdx=1"}
	w.Configs[withKata] = Config{Extensions: spec.Extensions, KernelArguments: spec.KernelArguments}
	require.Equal(t, kit.StateDone, w.converge().Outcome.State)

	w.in.Target, w.in.Revisions["r2"] = "r2", without
	assert.Equal(t, v1alpha1.ReasonRendering, w.step().Outcome.Reason)
	assert.Contains(t, w.Nodes[0].Labels, handlerLabel)

	w.Configs["99-tuning"] = Config{KernelArguments: spec.KernelArguments}
	assert.Equal(t, kit.StateDone, w.step().Outcome.State, "another MachineConfig keeps it")
}

func TestStartupTaintGoesOnceEveryRolloutHasVerified(t *testing.T) {
	w := newWorld(1)
	n := w.Nodes[0]
	w.in.Rollout.Spec.StartupTaints = []string{"own", "shared"}
	w.in.Others = []plan.Peer{{Name: "other", Selector: labels.Everything(), StartupTaints: []string{"shared"}}}
	n.Taints, n.Labels[handlerLabel] = []corev1.Taint{{Key: "own"}, {Key: "shared"}, {Key: "unrelated"}}, "true"
	w.step()
	assert.Len(t, n.Taints, 3)
	assert.Contains(t, n.Labels, handlerLabel, "a label that the node pool set in advance stays")
	w.converge()
	assert.Equal(t, []corev1.Taint{{Key: "shared"}, {Key: "unrelated"}}, n.Taints)
}

func TestPoolStaysUntilNoNodeNeedsIt(t *testing.T) {
	w := newWorld(1)
	w.converge()
	w.in.Rollout.DeletionTimestamp, w.Pools["kata-oc"].Status.MachineCount = &metav1.Time{}, 1
	for range 4 {
		assert.False(t, w.step().Vacated, "the node still runs the pool's config")
	}
	w.Nodes[0].Labels[v1alpha1.SkipLabel] = "true"
	w.step()
	assert.False(t, w.step().Withdraw, "the MCO still counts it")
	w.Pools["kata-oc"].Status.MachineCount = 0
	assert.True(t, w.step().Withdraw)
}

func TestRefusals(t *testing.T) {
	type spec = v1alpha1.RuntimeRolloutSpec
	for text, change := range map[string]func(*spec, *world){
		"":                           func(s *spec, _ *world) { s.Strategy.NodeTimeout = &metav1.Duration{Duration: defaultNodeTimeout} },
		"spec.strategy.drain":        func(s *spec, _ *world) { s.Strategy.Drain = &v1alpha1.Drain{} },
		"spec.strategy.maxFailed":    func(s *spec, _ *world) { s.Strategy.MaxFailed = new(intstr.FromInt32(1)) },
		"spec.strategy.verification": func(s *spec, _ *world) { s.Strategy.Verification = &v1alpha1.Verification{} },
		"spec.strategy.nodeTimeout":  func(s *spec, _ *world) { s.Strategy.NodeTimeout = &metav1.Duration{Duration: time.Hour} },
		"spec.host":                  func(s *spec, _ *world) { s.Host.RequireKVM = true },
		"quorum": func(s *spec, _ *world) {
			s.MachineConfig.Pool, s.Strategy.MaxUnavailable = "master", new(intstr.FromInt32(2))
		},
		"spec.nodeSelector":               func(s *spec, _ *world) { s.MachineConfig.Pool = "master" },
		"MachineConfigPool kata-oc exist": func(_ *spec, w *world) { w.Pools["kata-oc"].Labels = nil },
		"belongs to RuntimeRollout other": func(s *spec, w *world) {
			s.MachineConfig.Adopt = true
			w.Configs["50-kata"] = Config{Rollout: "other"}
		},
	} {
		w := newWorld(1)
		change(&w.in.Rollout.Spec, w)
		refusal := Refuse(w.in.Rollout, w.in.Selector, w.Cluster, func(rollout string) bool { return rollout == "other" })
		if assert.Equal(t, text != "", refusal != nil, text) && refusal != nil {
			assert.Contains(t, refusal.Message, text)
		}
	}
}

func TestLogLevelOf(t *testing.T) {
	file := func(path, source string) []byte {
		return fmt.Appendf(nil, `{"storage":{"files":[{"path":%q,"contents":{"source":%q}}]}}`, path, source)
	}
	escaped := "data:text/plain," + url.PathEscape("[crio]\n  [crio.runtime]\n    log_level = \"debug\"\n")
	assert.Equal(t, "debug", logLevelOf(file(logLevelFile, escaped)))
	assert.Equal(t, "warn", logLevelOf(file(logLevelFile, "data:text/plain;charset=utf-8;base64,W2NyaW8ucnVudGltZV0KbG9nX2xldmVsID0gIndhcm4iCg==")))
	assert.Empty(t, logLevelOf(file("/etc/other", escaped)))
	assert.Empty(t, logLevelOf(file(logLevelFile, "not a URL")))
	assert.Empty(t, logLevelOf(nil))
}
