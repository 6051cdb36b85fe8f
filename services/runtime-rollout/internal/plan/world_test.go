package plan_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

const (
	rolloutName  = "sandbox"
	poolLabel    = "pool"
	startupTaint = "example.com/starting"
)

// world is a cluster in memory, which carries plans out as the controller and the API server would.
type world struct {
	now, lastOutage time.Time
	rollout         *v1alpha1.RuntimeRollout
	revisions       map[string]*v1alpha1.Runtime
	target          string
	attempts        int
	removed         int
	refused         bool
	others          []plan.Peer

	nodes     []*plan.Node
	pods      map[string][]*plan.Pod
	sandboxes map[string][]plan.Sandbox
	occupants map[string][]plan.Occupant
	// work is what each pod was started for, and installed what is truly on each node.
	work      map[string]*v1alpha1.NodeWork
	installed map[string]string
	joined    int
}

func newWorld(nodes int) *world {
	w := &world{
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), target: "v1",
		revisions: map[string]*v1alpha1.Runtime{"v1": runtimeOf("a", "b"), "v2": runtimeOf("a", "b"), "v3": runtimeOf("a")},
		pods:      map[string][]*plan.Pod{}, sandboxes: map[string][]plan.Sandbox{}, occupants: map[string][]plan.Occupant{},
		work: map[string]*v1alpha1.NodeWork{}, installed: map[string]string{},
	}
	for range nodes {
		w.join()
	}
	w.pass(time.Hour)
	w.rollout = &v1alpha1.RuntimeRollout{
		ObjectMeta: metav1.ObjectMeta{Name: rolloutName, CreationTimestamp: metav1.NewTime(w.now)},
		Spec: v1alpha1.RuntimeRolloutSpec{
			StartupTaints:  []string{startupTaint},
			RuntimeClasses: []v1alpha1.RuntimeClass{{Name: "a", Handler: "a"}},
			Strategy:       v1alpha1.Strategy{NodeTimeout: &metav1.Duration{Duration: 10 * time.Minute}},
		},
	}
	w.pass(time.Second)
	return w
}

func runtimeOf(handlers ...string) *v1alpha1.Runtime {
	runtime := &v1alpha1.Runtime{Payload: &v1alpha1.Payload{Image: "payload"}}
	for _, name := range handlers {
		runtime.Handlers = append(runtime.Handlers, v1alpha1.Handler{Name: name})
	}
	return runtime
}

func (w *world) useCommands() {
	run := []v1alpha1.Command{{Command: []string{"install"}, DoneLabels: map[string]string{"payload": "done"}}}
	for _, runtime := range w.revisions {
		runtime.Commands = &v1alpha1.Commands{
			Install:   []v1alpha1.Stage{{Name: "hook"}, {Name: "install", Run: run}},
			Uninstall: []v1alpha1.Stage{{Name: "uninstall"}, {Name: "unhook"}},
		}
	}
}

func (w *world) useDrain() *v1alpha1.Drain {
	w.rollout.Spec.Strategy.Drain = &v1alpha1.Drain{Timeout: &metav1.Duration{Duration: 30 * time.Minute}}
	return w.rollout.Spec.Strategy.Drain
}

func (w *world) pass(duration time.Duration) { w.now = w.now.Add(duration) }

func (w *world) join() *plan.Node {
	name := fmt.Sprintf("n%03d", w.joined)
	w.joined++
	node := &plan.Node{
		Name: name, UID: types.UID(name), Created: w.now, Labels: map[string]string{poolLabel: "yes"},
		Ready: corev1.ConditionTrue, ReadySince: w.now, Runtime: "containerd://2.1.0", Group: "amd64 containerd 2", Machine: "m", Boot: "b",
	}
	w.nodes = append(w.nodes, node)
	return node
}

// joinPreset adds a node as an autoscaler does, with a class's label and a start-up taint.
func (w *world) joinPreset() *plan.Node {
	node := w.join()
	node.Labels[v1alpha1.HandlerLabel("a")] = "true"
	node.Taints = []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}
	return node
}

func (w *world) vanish(node *plan.Node) {
	w.nodes = slices.DeleteFunc(w.nodes, func(n *plan.Node) bool { return n == node })
	delete(w.pods, node.Name)
	delete(w.sandboxes, node.Name)
}

func (w *world) setReady(node *plan.Node, status corev1.ConditionStatus) {
	if node.Ready != status {
		node.Ready, node.ReadySince = status, w.now
	}
}

func (w *world) retarget(revision string) {
	w.target = revision
	w.attempts++
}

func (w *world) delete() {
	if w.rollout.DeletionTimestamp == nil {
		w.rollout.DeletionTimestamp = &metav1.Time{Time: w.now}
		w.attempts++
	}
}

func (w *world) plan() plan.Plan {
	w.pass(time.Millisecond)
	return plan.Next(&plan.Input{
		Rollout: w.rollout, Selector: labels.SelectorFromSet(labels.Set{poolLabel: "yes"}), Attempt: fmt.Sprint(w.attempts),
		Target: w.target, First: "v1", Revisions: w.revisions, Others: w.others, Nodes: w.nodes, Pods: w.pods,
		Sandboxes: func(node string) []plan.Sandbox { return w.sandboxes[node] },
		Occupants: func(node string) ([]plan.Occupant, bool) { return w.occupants[node], true },
		Removed:   w.removed, MaxStarts: math.MaxInt, Refused: w.refused, Now: w.now, LastOutage: w.lastOutage,
	})
}

// sync plans and carries out until nothing is left to do, and returns the last plan.
func (w *world) sync() plan.Plan {
	for range 20 {
		next := w.plan()
		for _, change := range next.Changes {
			w.patch(change)
			w.act(change)
		}
		w.rollout.Status = next.Status
		if len(next.Changes) == 0 {
			return next
		}
	}
	panic("the plans don't settle")
}

func (w *world) patch(change plan.Change) {
	node, patch := change.Node, change.Patch
	if change.Recall != nil {
		w.deletePod(change.Recall)
	}
	if patch == nil {
		return
	}
	node.Records = slices.DeleteFunc(slices.Clone(node.Records), func(r plan.Record) bool { return r.Rollout == rolloutName })
	if patch.Record != nil {
		node.Records = append(node.Records, plan.Record{Rollout: rolloutName, NodeRecord: *patch.Record})
	}
	for key, value := range patch.Labels {
		if delete(node.Labels, key); value != nil {
			node.Labels[key] = *value
		}
	}
	if patch.Taints != nil {
		node.Taints = *patch.Taints
	}
	if patch.Unschedulable != nil {
		node.Unschedulable = *patch.Unschedulable
	}
	if change.Removed {
		w.removed++
	}
}

func (w *world) act(change plan.Change) {
	node := change.Node.Name
	for _, pod := range change.Delete {
		w.deletePod(pod)
	}
	for _, pod := range change.Limit {
		pod.Limited = true
	}
	for _, evicted := range change.Evict {
		w.endPod(node, evicted.Namespace+"/"+evicted.Name)
	}
	if start := change.Start; start != nil {
		w.pods[node] = append(w.pods[node], &plan.Pod{Name: start.Name, Node: node, Rollout: rolloutName, Attempt: fmt.Sprint(w.attempts)})
		w.work[start.Name] = start.Work
	}
}

func (w *world) deletePod(pod *plan.Pod) {
	if pod.State == plan.PodRunning {
		pod.Terminating = true
		return
	}
	w.pods[pod.Node] = slices.DeleteFunc(slices.Clone(w.pods[pod.Node]), func(p *plan.Pod) bool { return p == pod })
}

// livePods are the node pods that have not ended, by node.
func (w *world) livePods() []*plan.Pod {
	var live []*plan.Pod
	for _, node := range slices.Sorted(maps.Keys(w.pods)) {
		for _, pod := range w.pods[node] {
			if pod.State < plan.PodDone {
				live = append(live, pod)
			}
		}
	}
	return live
}

func (w *world) end(pod *plan.Pod, state plan.PodState) {
	work := w.work[pod.Name]
	step, applies := work.Steps[0].Kind, func(s v1alpha1.NodeStep) bool { return s.Kind == v1alpha1.StepApply }
	switch {
	case step == v1alpha1.StepProbe && state == plan.PodDone && w.installed[pod.Node] != work.Revision:
		state = plan.PodUnfit
	case step != v1alpha1.StepApply:
	case state == plan.PodBroken || state == plan.PodDone && slices.ContainsFunc(work.Steps[1:], applies):
		w.installed[pod.Node] = "partial"
	case state == plan.PodDone && work.Task == v1alpha1.TaskUninstall:
		delete(w.installed, pod.Node)
	case state == plan.PodDone:
		w.installed[pod.Node] = work.Revision
	}
	pod.State, pod.Reason, pod.Message = state, "Cause", "the cause"
	if pod.Terminating {
		w.deletePod(pod)
	}
}

// wave ends every live pod in that state, syncs, and returns the nodes that they were on.
func (w *world) wave(state plan.PodState) []string {
	w.sync()
	var nodes []string
	for _, pod := range w.livePods() {
		w.end(pod, state)
		nodes = append(nodes, pod.Node)
	}
	w.sync()
	return nodes
}

// finish lets every pod succeed until none is started, and returns the waves.
func (w *world) finish() (waves [][]string) {
	for wave := w.wave(plan.PodDone); wave != nil; wave = w.wave(plan.PodDone) {
		waves = append(waves, wave)
	}
	return waves
}

func (w *world) startSandbox(node *plan.Node, handler string) string {
	name := fmt.Sprintf("pod-%s-%d", node.Name, w.now.UnixNano())
	w.pass(time.Millisecond)
	w.sandboxes[node.Name] = append(w.sandboxes[node.Name], plan.Sandbox{Name: "apps/" + name, Handler: handler})
	w.occupants[node.Name] = append(w.occupants[node.Name], plan.Occupant{Namespace: "apps", Name: name})
	return "apps/" + name
}

func (w *world) endPod(node, name string) {
	w.sandboxes[node] = slices.DeleteFunc(slices.Clone(w.sandboxes[node]), func(s plan.Sandbox) bool { return s.Name == name })
	w.occupants[node] = slices.DeleteFunc(slices.Clone(w.occupants[node]), func(o plan.Occupant) bool { return o.Namespace+"/"+o.Name == name })
}

// served lists the handlers whose label the node has.
func served(node *plan.Node) []string {
	var handlers []string
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		if handler, ours := strings.CutPrefix(key, v1alpha1.HandlerLabelPrefix); ours {
			handlers = append(handlers, handler)
		}
	}
	return handlers
}

func workOn(node *plan.Node) *v1alpha1.NodeWork {
	if record := node.Record(rolloutName); record != nil {
		return record.Work
	}
	return nil
}
