package verdict

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

type status = configv1.ClusterOperatorStatus

var (
	start   = time.Unix(1_800_000_000, 0)
	policy  = Policy{DegradedAfter: 2 * time.Minute}
	done    = kit.Done("RolledOut", "all is well")
	halted  = kit.Stalled("Halted", "node-2 failed:\nno shim")
	moving  = kit.Waiting("Progressing", "1 of 3 nodes")
	failing = kit.Failed(errors.New("etcd is slow"))
	proven  = v1alpha1.RuntimeRolloutStatus{Revision: "a", LastGoodRevision: "a", Nodes: v1alpha1.NodeCounts{Selected: 3, Available: 3}}
	fresh   = v1alpha1.RuntimeRolloutStatus{Revision: "b", Nodes: v1alpha1.NodeCounts{Selected: 3}}
)

func object(kind, name string, outcome kit.Outcome) survey.Object {
	o := survey.Object{Kind: areas.Kind{Kind: kind}, Key: kit.Key{Name: name}, Generation: 1, Created: start.Add(-time.Hour)}
	outcome.Record(&o.Health, 1)
	return o
}

func rollout(outcome kit.Outcome, status v1alpha1.RuntimeRolloutStatus) survey.Object {
	o := object("RuntimeRollout", "gvisor", outcome)
	o.Rollout = &status
	return o
}

func running(objects ...survey.Object) survey.Service {
	return survey.Service{Name: "engine", Installed: true, Running: true, Version: "1", Until: start.Add(time.Hour), Objects: objects}
}

func stopped(ago time.Duration) survey.Service {
	return survey.Service{Name: "engine", Installed: true, Version: "1", Until: start.Add(-ago), Problem: "scaled to 0"}
}

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

func areaOf(services ...survey.Service) survey.Area {
	return survey.Area{Declared: areas.Area{Services: make([]areas.Service, len(services))}, Services: services}
}

// stored is the status as a restarted service reads it.
func stored(t require.TestingT, s status) (read status) {
	text, err := json.Marshal(s)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &read))
	return read
}

// letters gives the initials of Available, Progressing, Degraded and Upgradeable.
func letters(s status) (initials string) {
	for _, c := range s.Conditions {
		initials += string(c.Status[0])
	}
	return initials
}

func TestConditions(t *testing.T) {
	type rolloutStatus = v1alpha1.RuntimeRolloutStatus
	silent := with(object("KataConfig", "example", done), func(o *survey.Object) { o.Health = v1alpha1.Health{} })
	owned := with(rollout(halted, fresh), func(o *survey.Object) { o.Owner = "KataConfig/example" })
	handingOver := func(s *survey.Service) { s.HandingOver = true }
	for name, test := range map[string]struct {
		service survey.Service
		want    string
		// message is that of Degraded, or of Progressing while Degraded is False.
		message string
	}{
		"no objects":    {running(), "TFFT", "Nothing is changing"},
		"ready":         {running(rollout(done, proven)), "TFFT", "Nothing is changing"},
		"new revision":  {running(rollout(moving, fresh)), "TTFT", "RuntimeRollout gvisor is moving to revision b"},
		"a node joins":  {running(rollout(moving, proven)), "TFFT", "Nothing is changing"},
		"a brief error": {running(rollout(failing, proven)), "TFFT", "Nothing is changing"},
		"halted":        {running(rollout(halted, fresh)), "TFTF", "RuntimeRollout gvisor: node-2 failed: no shim"},
		"no node is left": {
			running(rollout(halted, with(proven, func(s *rolloutStatus) { s.Nodes.Available = 0 }))),
			"FFTF", "RuntimeRollout gvisor: node-2 failed: no shim",
		},
		"goes on past a failed node": {
			running(rollout(moving, with(fresh, func(s *rolloutStatus) { s.FailedNodes = []v1alpha1.NodeNote{{Name: "node-7", Message: "disk full"}} }))),
			"TTTF", "RuntimeRollout gvisor: node node-7: disk full",
		},
		"an owner is named, once": {running(owned, object("KataConfig", "example", halted)), "TFTF", "KataConfig example: node-2 failed: no shim"},
		"its owner is gone":       {running(owned), "TFTF", "RuntimeRollout gvisor: node-2 failed: no shim"},
		"stalled on an old spec": {
			running(with(rollout(halted, fresh), func(o *survey.Object) { o.Generation++ })),
			"TTFT", "RuntimeRollout gvisor: its controller has not yet seen the current spec",
		},
		"just created": {
			running(with(silent, func(o *survey.Object) { o.Created = start })),
			"TTFT", "KataConfig example: its controller has not yet seen the current spec",
		},
		"never reported":   {running(silent), "UUTF", "KataConfig example has no status from its controller"},
		"just stopped":     {stopped(time.Second), "UUUU", "Service engine isn't running: scaled to 0"},
		"long stopped":     {stopped(2 * time.Minute), "UUTF", "Service engine isn't running: scaled to 0"},
		"handing over":     {with(stopped(time.Second), handingOver), "TTFT", "Service engine is moving to another pod"},
		"nobody took over": {with(stopped(time.Minute), handingOver), "UUUU", "Service engine isn't running: scaled to 0"},
		"first install":    {with(running(), func(s *survey.Service) { s.Updating = true }), "FTFT", "Service engine is moving to version 1"},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := Reach(areaOf(test.service), status{}, policy, start)
			assert.Equal(t, test.want, letters(got))
			telling := find(got, configv1.OperatorDegraded)
			if telling.Status == configv1.ConditionFalse {
				telling = find(got, configv1.OperatorProgressing)
			}
			assert.Equal(t, test.message, telling.Message)
		})
	}
}

func TestInertiaSurvivesARestartAndEndsWithTheFault(t *testing.T) {
	var current status
	step := func(after time.Duration, outcome kit.Outcome) (configv1.ConditionStatus, time.Duration) {
		next, recheck := Reach(areaOf(running(rollout(outcome, fresh))), stored(t, current), policy, start.Add(after))
		current = next
		return find(next, configv1.OperatorDegraded).Status, recheck
	}
	step(0, failing)
	degraded, recheck := step(90*time.Second, failing)
	assert.Equal(t, configv1.ConditionFalse, degraded)
	assert.Equal(t, 30*time.Second, recheck)
	degraded, _ = step(2*time.Minute, failing)
	assert.Equal(t, configv1.ConditionTrue, degraded)

	step(3*time.Minute, moving)
	degraded, _ = step(4*time.Minute, failing)
	assert.Equal(t, configv1.ConditionFalse, degraded)
}

func TestVersionMovesOnceEveryServiceHasIt(t *testing.T) {
	var current status
	step := func(first, second survey.Service) string {
		second.Name = "adapter"
		current, _ = Reach(areaOf(first, second), current, policy, start)
		assert.Equal(t, configv1.ConditionTrue, find(current, configv1.OperatorAvailable).Status, "an upgrade is no outage")
		return fmt.Sprint(current.Versions)
	}
	updated := with(running(), func(s *survey.Service) { s.Version = "2" })
	updating := with(updated, func(s *survey.Service) { s.Updating = true })
	assert.Equal(t, "[{operator 1} {engine 1} {adapter 1}]", step(running(), running()))
	assert.Equal(t, "[{operator 1} {engine 2} {adapter 1}]", step(updated, updating))
	assert.Equal(t, "[{operator 2} {engine 2} {adapter 2}]", step(updated, updated))
}

func TestAnyArea(t *testing.T) {
	outcomes := rapid.SampledFrom([]kit.Outcome{done, halted, moving, failing, kit.Stalled("Long", "%s", strings.Repeat("é", 5000))})
	objects := rapid.Custom(func(t *rapid.T) survey.Object {
		o := rollout(outcomes.Draw(t, "outcome"), rapid.SampledFrom([]v1alpha1.RuntimeRolloutStatus{proven, fresh}).Draw(t, "status"))
		o.Key.Name, o.Generation = rapid.StringMatching(`[a-z]{1,3}`).Draw(t, "name"), rapid.Int64Range(1, 2).Draw(t, "generation")
		return o
	})
	rapid.Check(t, func(t *rapid.T) {
		service := running()
		if rapid.Bool().Draw(t, "stopped") {
			service = stopped(time.Duration(rapid.IntRange(0, 200).Draw(t, "seconds")) * time.Second)
		}
		service.Objects = rapid.SliceOfN(objects, 0, 40).Draw(t, "objects")
		policy := Policy{DegradedAfter: policy.DegradedAfter, Upgrades: Upgrades(rapid.IntRange(0, 2).Draw(t, "upgrades"))}
		first, recheck := Reach(areaOf(service), status{}, policy, start)

		later, _ := Reach(areaOf(service), stored(t, first), policy, start.Add(max(recheck-time.Millisecond, 0)))
		assert.Equal(t, stored(t, first), stored(t, later), "nothing changes before the recheck")
		if !service.Running {
			assert.NotEqual(t, configv1.ConditionTrue, find(first, configv1.OperatorAvailable).Status)
			assert.NotEqual(t, configv1.ConditionFalse, find(first, configv1.OperatorDegraded).Status)
		}
		if policy.Upgrades == Allow {
			assert.NotEqual(t, configv1.ConditionFalse, find(first, configv1.OperatorUpgradeable).Status)
		}
		for _, c := range first.Conditions {
			assert.Less(t, len(c.Message), (maxLines+1)*maxLineBytes)
		}
	})
}

func TestProviderThatStaysDownIsDegraded(t *testing.T) {
	area := areaOf(running(object("CoreProvider", "cluster-api", kit.Waiting(providers.ReasonReplicasUnavailable, "no available pod"))))
	first, _ := Reach(area, status{}, policy, start)
	assert.Equal(t, "TTFT", letters(first))
	later, _ := Reach(area, stored(t, first), policy, start.Add(policy.DegradedAfter))
	assert.Equal(t, "TTTF", letters(later))
}
