package plan_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// The flags -rapid.seed and -rapid.checks still override these.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.steps": "150"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// model lets anything happen to a world, and checks each plan against the promises.
type model struct {
	*world
	limit int
}

func TestPromisesHoldWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{newWorld(rapid.IntRange(1, 10).Draw(t, "nodes")), rapid.IntRange(1, 4).Draw(t, "maxUnavailable")}
		strategy := &m.rollout.Spec.Strategy
		strategy.MaxUnavailable = ptr.To(intstr.FromInt(m.limit))
		strategy.MaxFailed = ptr.To(intstr.FromInt(rapid.IntRange(1, 3).Draw(t, "maxFailed")))
		if rapid.Bool().Draw(t, "commands") {
			m.useCommands()
		}
		if rapid.Bool().Draw(t, "drain") {
			m.useDrain()
		}
		if rapid.Bool().Draw(t, "verification") {
			strategy.Verification = &v1alpha1.Verification{Image: "test"}
		}
		for _, node := range m.nodes {
			switch rapid.IntRange(0, 4).Draw(t, "kind of node") {
			case 3:
				node.Group = "arm64 containerd 2"
			case 4:
				node.Labels[controlPlaneLabel] = ""
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"sync": m.checkedSync, "sync again": m.checkedSync, "crash in a sync": m.crash,
			"pods succeed": m.podsSucceed, "pod event": m.podEvent, "node event": m.nodeEvent,
			"sandbox event": m.sandboxEvent, "user edit": m.userEdit,
			"time passes": func(t *rapid.T) {
				m.pass(rapid.SampledFrom([]time.Duration{time.Second, time.Minute, 11 * time.Minute}).Draw(t, "time"))
			},
		})
		m.converges(t)
	})
}

func (m *model) checkedSync(t *rapid.T) { m.checkedMove(t) }

func (m *model) checkedMove(t *rapid.T) plan.Plan {
	next := m.plan()
	if status := m.rollout.Status; status.Halt != "" && status.Attempt == next.Status.Attempt {
		require.NotEmpty(t, next.Status.Halt, "a halt holds until a retry or a new spec")
	}
	for _, change := range next.Changes {
		m.checkChange(t, next, change)
	}
	before := m.inWindow()
	for _, change := range next.Changes {
		m.patch(change)
		m.act(change)
	}
	m.rollout.Status = next.Status

	after := m.inWindow()
	require.LessOrEqual(t, len(after), m.limit, "the window holds")
	if slices.ContainsFunc(after, func(node string) bool { return !slices.Contains(before, node) }) {
		require.Empty(t, next.Status.Halt, "nothing starts in a halt")
		require.False(t, m.rollout.Spec.Strategy.Paused && m.rollout.DeletionTimestamp == nil, "nothing starts in a pause")
		const groups = 2
		require.LessOrEqual(t, len(after), groups+m.verified()+m.removed, "the window grows only with verified nodes")
	}
	m.checkHalt(t, next)
	m.checkNodes(t)
	return next
}

// checkHalt expects a halt once an install has failed before any succeeded, or too many have failed.
func (m *model) checkHalt(t *rapid.T, next plan.Plan) {
	failed := 0
	for _, node := range m.nodes {
		if record := node.Record(rolloutName); record != nil && record.Failure != nil && record.Failure.Halts {
			failed++
			if slices.Contains(record.Failure.Goals, m.target) && m.verified() == 0 {
				require.NotEmpty(t, next.Status.Halt, "the first node has failed")
			}
		}
	}
	if failed >= m.rollout.Spec.Strategy.MaxFailed.IntValue() {
		require.NotEmpty(t, next.Status.Halt, "maxFailed nodes have failed")
	}
}

func (m *model) checkChange(t *rapid.T, next plan.Plan, change plan.Change) {
	start := change.Start
	if start == nil {
		return
	}
	if start.Work.Steps[0].Kind == v1alpha1.StepVerify {
		require.NotNil(t, m.rollout.Spec.Strategy.Verification, "the pod can be built")
	}
	if start.Fresh && start.Work.Task == v1alpha1.TaskJoin && next.Status.Halt != "" && start.Work.Revision == m.target {
		require.Equal(t, m.target, m.rollout.Status.LastGoodRevision, "in a halt, a new node gets only a good revision")
	}
	// A repair restores the node's own revision, and the agent declines it while a sandbox really runs.
	if start.Work.Steps[0].Kind != v1alpha1.StepApply || start.Work.Task == v1alpha1.TaskRepair {
		return
	}
	runtime := m.revisions[start.Work.Revision]
	keeps := func(handler string) bool {
		return start.Work.Task != v1alpha1.TaskUninstall && runtime.Commands == nil && slices.Contains(runtime.HandlerNames(), handler)
	}
	for _, sandbox := range m.sandboxes[change.Node.Name] {
		require.True(t, keeps(sandbox.Handler), "%s on %s takes the runtime from under %s", start.Work.Task, change.Node.Name, sandbox.Name)
	}
	for _, handler := range schedulable(change.Node) {
		require.True(t, keeps(handler), "the label goes in an earlier plan, or a sandbox could slip in")
	}
}

// schedulable lists the handlers whose pods could land on the node.
func schedulable(node *plan.Node) []string {
	if len(node.Taints) > 0 {
		return nil
	}
	return served(node)
}

func (m *model) checkNodes(t *rapid.T) {
	controlPlanes := 0
	for _, node := range m.nodes {
		record := node.Record(rolloutName)
		for _, handler := range schedulable(node) {
			require.NotNil(t, record)
			require.Contains(t, record.Handlers, handler, "only a verified handler has its label")
			require.False(t, record.Lost)
		}
		if _, controlPlane := node.Labels[controlPlaneLabel]; controlPlane && workOn(node) != nil {
			controlPlanes++
		}
		if m.installed[node.Name] != "" {
			require.NotNil(t, record, "no node with files is forgotten")
		}
		live := slices.DeleteFunc(m.livePods(), func(pod *plan.Pod) bool { return pod.Node != node.Name })
		require.LessOrEqual(t, len(live), 1, "one pod at a time on a node")
	}
	require.LessOrEqual(t, controlPlanes, 1, "control-plane nodes go one at a time")
}

func (m *model) inWindow() (nodes []string) {
	for _, node := range m.nodes {
		if work := workOn(node); work != nil && (work.Task == v1alpha1.TaskInstall || work.Task == v1alpha1.TaskUninstall) {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}

func (m *model) verified() (nodes int) {
	for _, node := range m.nodes {
		if record := node.Record(rolloutName); record != nil && record.Revision == m.target {
			nodes++
		}
	}
	return nodes
}

// crash stops the controller after its Node writes: before its pods, its status and its memory.
func (m *model) crash(t *rapid.T) {
	next := m.plan()
	for _, change := range next.Changes {
		m.patch(change)
		if rapid.Bool().Draw(t, "got to the pod") {
			m.checkChange(t, next, change)
			m.act(change)
		}
	}
	m.removed = 0
}

func (m *model) podsSucceed(t *rapid.T) {
	for _, pod := range m.livePods() {
		m.end(pod, plan.PodDone)
	}
	m.checkedSync(t)
}

func (m *model) podEvent(t *rapid.T) {
	if len(m.livePods()) == 0 {
		t.Skip()
	}
	pod := rapid.SampledFrom(m.livePods()).Draw(t, "pod")
	state := plan.PodState(rapid.IntRange(int(plan.PodPending), int(plan.PodBroken)).Draw(t, "state"))
	switch {
	case state == plan.PodPending:
		m.deletePod(pod)
	case state >= plan.PodDone:
		m.end(pod, state)
	case state > pod.State:
		pod.State = state
	}
}

func (m *model) nodeEvent(t *rapid.T) {
	event := rapid.SampledFrom([]string{"join", "vanish", "reboot", "reimage", "down", "up", "deselect", "select"}).Draw(t, "event")
	if event == "join" || len(m.nodes) == 0 {
		m.joinPreset()
		return
	}
	switch node := rapid.SampledFrom(m.nodes).Draw(t, "node"); event {
	case "vanish":
		m.vanish(node)
	case "reboot", "reimage":
		node.Boot += "+"
		m.sandboxes[node.Name], m.occupants[node.Name] = nil, nil
		for _, pod := range m.livePods() {
			if pod.Node == node.Name {
				m.end(pod, plan.PodBroken)
			}
		}
		if event == "reimage" {
			node.Machine += "+"
			delete(m.installed, node.Name)
		}
	case "down":
		m.setReady(node, rapid.SampledFrom([]corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown}).Draw(t, "ready"))
	case "up":
		m.setReady(node, corev1.ConditionTrue)
	case "deselect":
		node.Labels[poolLabel] = "no"
	case "select":
		node.Labels[poolLabel] = "yes"
	}
}

// sandboxEvent schedules as Kubernetes does: wherever the label is, and the node is open.
func (m *model) sandboxEvent(t *rapid.T) {
	if len(m.nodes) == 0 {
		t.Skip()
	}
	node := rapid.SampledFrom(m.nodes).Draw(t, "node")
	if handlers := schedulable(node); len(handlers) > 0 && !node.Unschedulable && rapid.Bool().Draw(t, "starts") {
		m.startSandbox(node, rapid.SampledFrom(handlers).Draw(t, "handler"))
	} else if sandboxes := m.sandboxes[node.Name]; len(sandboxes) > 0 {
		m.endPod(node.Name, sandboxes[0].Name)
	}
}

func (m *model) userEdit(t *rapid.T) {
	switch edit := rapid.IntRange(0, 20).Draw(t, "edit"); {
	case edit < 9:
		m.retarget(fmt.Sprint("v", 1+edit%3))
	case edit < 11:
		m.attempts++
		m.rollout.Spec.Strategy.Verification = []*v1alpha1.Verification{nil, {Image: "test"}}[edit%2]
	case edit < 14:
		m.attempts++
	case edit < 20:
		m.rollout.Spec.Strategy.Paused = edit < 16
	default:
		m.delete()
	}
}

// converges removes every obstacle, and expects each node to end as the spec asks.
func (m *model) converges(t *rapid.T) {
	m.rollout.Spec.Strategy.Paused = false
	for _, node := range m.nodes {
		m.setReady(node, corev1.ConditionTrue)
		m.sandboxes[node.Name], m.occupants[node.Name] = nil, nil
	}
	m.podsSucceed(t)
	m.attempts++
	for rounds := 0; ; rounds++ {
		require.Less(t, rounds, 500, "the rollout converges")
		next := m.checkedMove(t)
		if len(next.Changes) == 0 && next.Moving == 0 {
			break
		}
		m.pass(time.Second)
		for _, pod := range m.livePods() {
			m.end(pod, plan.PodDone)
		}
	}

	for _, node := range m.nodes {
		require.Empty(t, m.pods[node.Name])
		require.False(t, node.Unschedulable)
		if node.Labels[poolLabel] == "yes" && m.rollout.DeletionTimestamp == nil {
			require.Equal(t, m.target, m.installed[node.Name], node.Name)
			require.Equal(t, m.revisions[m.target].HandlerNames(), served(node))
			require.Empty(t, node.Taints)
		} else {
			require.Empty(t, m.installed[node.Name])
			require.Empty(t, node.Records)
			require.Empty(t, schedulable(node))
		}
	}
}
