package rollout

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

func TestStandingWhileNodesComeAndGo(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(revision string) []plan.Record {
		return []plan.Record{{Rollout: "r", NodeRecord: v1alpha1.NodeRecord{Revision: revision}}}
	}
	skip := map[string]string{v1alpha1.SkipLabel: "true"}
	joining := &plan.Node{Name: "new", Created: now, Ready: corev1.ConditionTrue}
	for name, test := range map[string]struct {
		nodes  []*plan.Node
		reason string
	}{
		"the first node is starting":  {[]*plan.Node{{Created: now}}, "WaitingForNodes"},
		"the last node is leaving":    {[]*plan.Node{{Leaving: true}}, "WaitingForNodes"},
		"the only node is down":       {[]*plan.Node{{}}, "NoEligibleNodes"},
		"a new node is to be skipped": {[]*plan.Node{{Created: now, Labels: skip}}, "NoEligibleNodes"},
		"a node joins a verified one": {[]*plan.Node{joining, {Name: "old", Records: at("v2")}}, "RolledOut"},
		"no node is verified yet":     {[]*plan.Node{joining, {Name: "old", Records: at("v1"), Labels: skip}}, "Progressing"},
		"the only node has rebooted":  {[]*plan.Node{{Records: at("v2"), Boot: "new", Ready: corev1.ConditionTrue}}, "RolledOut"},
	} {
		rollout := &v1alpha1.RuntimeRollout{
			ObjectMeta: metav1.ObjectMeta{Name: "r", CreationTimestamp: metav1.NewTime(now.Add(-time.Hour))},
			Status:     v1alpha1.RuntimeRolloutStatus{LastGoodRevision: "v2"},
		}
		next := progress{complete: true, Plan: plan.Next(&plan.Input{
			Rollout: rollout, Selector: labels.Everything(), Target: "v2", Revisions: map[string]*v1alpha1.Runtime{"v1": {}, "v2": {}},
			Nodes: test.nodes, Sandboxes: func(string) []plan.Sandbox { return nil }, MaxStarts: math.MaxInt, Now: now,
		})}
		assert.Equal(t, test.reason, next.outcome(rollout).Reason, name)
	}
}
