package status

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

var (
	now     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	running = survey.Service{Name: "runtime-rollout", Installed: true, Running: true, Version: "1.0.0"}
)

func seeing(service survey.Service, outcome kit.Outcome, status v1alpha1.RuntimeRolloutStatus) *snapshot {
	outcome.Record(&status.Health, 1)
	for i := range status.Conditions {
		status.Conditions[i].LastTransitionTime = metav1.NewTime(now.Add(-5 * time.Minute))
	}
	service.Objects = []survey.Object{{Kind: areas.Kinds()[0], Key: kit.Key{Name: "gvisor"}, Generation: 1, Health: status.Health, Rollout: &status}}
	return &snapshot{areas: []survey.Area{{Declared: areas.All[0], Services: []survey.Service{service}}}, nodeNamespace: "shoal-nodes"}
}

func progressing(updated int32) *snapshot {
	return seeing(running, kit.Waiting("Progressing", "%d of 10", updated),
		v1alpha1.RuntimeRolloutStatus{Revision: "new", Nodes: v1alpha1.NodeCounts{Selected: 10, Updated: updated}})
}

func TestTreeTellsEachCauseOnce(t *testing.T) {
	report := build(seeing(running, kit.Stalled("Halted", "too many nodes failed; a: disk full; fix the cause"), v1alpha1.RuntimeRolloutStatus{
		Revision: "new", LastGoodRevision: "old", Nodes: v1alpha1.NodeCounts{Selected: 12, Updated: 3, Failed: 2, Skipped: 1},
		FailedNodes:  []v1alpha1.NodeNote{{Name: "a", Reason: "NoSpace", Message: "disk full"}, {Name: "b", Reason: "NoSpace", Message: "disk full"}},
		SkippedNodes: []v1alpha1.NodeNote{{Name: "c", Reason: "NodeNotReady", Message: "the node is not Ready"}},
	}), selection{}, now)

	assert.Equal(t, `✗ Sandboxed containers
└─ ✓ runtime-rollout  1.0.0
   └─ ✗ RuntimeRollout gvisor  Halted  for 5m
      │ too many nodes failed; a
      │ ██████▓▓▓▓░░░░░░░░░░░░░░ 3/12 nodes at new, 2 failed, 1 skipped
      ├─ ✗ a, b  NoSpace
      │    disk full
      └─ ! c  NodeNotReady
           the node is not Ready
      logs:  kubectl -n shoal-nodes logs -l shoal.dev/rollout=gvisor --prefix
      retry: kubectl shoal rollout retry gvisor
      undo:  kubectl shoal rollout undo gvisor`, strings.Join(report.tree(terminal.Style{}, 0, now), "\n"))
	assert.Equal(t, cli.NeedsAttention, report.exit())
}

func TestExitCodeAndEndOfWait(t *testing.T) {
	done, busy := kit.Done("RolledOut", ""), kit.Waiting("Progressing", "")
	for name, test := range map[string]struct {
		service survey.Service
		outcome kit.Outcome
		exit    cli.Exit
		moving  bool
	}{
		"ready":           {running, done, cli.Success, false},
		"progressing":     {running, busy, cli.UnderWay, true},
		"paused":          {running, kit.Waiting("Paused", ""), cli.UnderWay, false},
		"stalled":         {running, kit.Stalled("Conflict", ""), cli.NeedsAttention, false},
		"retrying":        {running, kit.Failed(assert.AnError), cli.NeedsAttention, false},
		"lapsed Lease":    {survey.Service{Installed: true, Until: now.Add(-time.Minute)}, done, cli.NeedsAttention, false},
		"nobody moves it": {survey.Service{}, busy, cli.NeedsAttention, false},
		"starting":        {survey.Service{Installed: true, Until: now}, done, cli.UnderWay, true},
	} {
		report := build(seeing(test.service, test.outcome, v1alpha1.RuntimeRolloutStatus{}), selection{}, now)
		assert.Equal(t, test.exit, report.exit(), name)
		assert.Equal(t, test.moving, report.moving(), name)
	}
}

func TestEstimateCountsDownAndNeverGuesses(t *testing.T) {
	known := paces{}
	for _, step := range []struct {
		second  int
		updated int32
		left    time.Duration
	}{{0, 2, 0}, {5, 2, 0}, {20, 4, 60 * time.Second}, {30, 4, 50 * time.Second}, {200, 4, 0}} {
		at := now.Add(time.Duration(step.second) * time.Second)
		report := build(progressing(step.updated), selection{}, at)
		known.estimate(&report, at)
		assert.Equal(t, step.left, report.Areas[0].Services[0].Objects[0].Rollout.progress.left, "at %d s", step.second)
	}
}

func TestLogHasALineForEachChange(t *testing.T) {
	var log changeLog
	changes := func(seen *snapshot) []string { return log.changes(new(build(seen, selection{}, now))) }
	assert.Len(t, changes(progressing(1)), 2)
	assert.Empty(t, changes(progressing(1)))
	assert.Equal(t, []string{"RuntimeRollout gvisor: Progressing: 2 of 10"}, changes(progressing(2)))
	assert.Equal(t, []string{"RuntimeRollout gvisor: Deleted"}, changes(&snapshot{}))
}
