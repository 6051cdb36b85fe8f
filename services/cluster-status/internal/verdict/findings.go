package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

// grace is how long a Lease may take to change hands, and a new object to get its first status.
const grace = 15 * time.Second

const maxLineBytes = 1024

// effect is what a finding means for the conditions.
type effect uint8

const (
	// progressing is a move between steady states.
	progressing effect = 1 << iota
	// degrading is a fault that may pass, and counts once it has lasted.
	degrading
	// degraded is a fault that stays until someone acts.
	degraded
	// unavailable is an outage.
	unavailable
	// unknown is a source that doesn't report.
	unknown
)

// finding is one thing that is not as it should be.
type finding struct {
	effect effect
	// subject is the service or object. The line starts with it.
	subject, reason, line string
	// since is zero where the source stores no time for it.
	since time.Time
}

func (f finding) has(effects effect) bool { return f.effect&effects != 0 }

// inquiry gathers the findings of an area, and the next time at which they change by themselves.
type inquiry struct {
	now      time.Time
	findings []finding
	recheck  time.Duration
}

func (q *inquiry) add(effect effect, subject, reason string, since time.Time, format string, args ...any) {
	line := strings.Join(strings.Fields(subject+fmt.Sprintf(format, args...)), " ")
	q.findings = append(q.findings, finding{effect, subject, reason, kit.Truncate(line, maxLineBytes), since})
}

// before says whether the deadline is still ahead, and has the area looked at again then.
func (q *inquiry) before(deadline time.Time) bool {
	wait := deadline.Sub(q.now)
	if wait > 0 && (q.recheck == 0 || wait < q.recheck) {
		q.recheck = wait
	}
	return wait > 0
}

// examine puts the services first, as a stopped one is the cause of whatever waits for it.
func (q *inquiry) examine(services []survey.Service) {
	var objects []survey.Object
	for _, service := range services {
		q.examineService(service)
		objects = append(objects, service.Objects...)
	}
	for _, object := range withoutMirrors(objects) {
		q.examineObject(object.subject, object.Object)
	}
}

func (q *inquiry) examineService(service survey.Service) {
	subject := "Service " + service.Name
	switch {
	case service.Running:
		q.before(service.Until)
	case service.HandingOver && q.before(service.Until.Add(grace)):
		q.add(progressing, subject, "HandingOver", time.Time{}, " is moving to another pod")
	default:
		q.add(unknown|degrading, subject, "ServiceStopped", service.Until, " isn't running: %s", service.Problem)
	}
	if service.Updating {
		q.add(progressing, subject, "Updating", time.Time{}, " is moving to version %s", service.Version)
	}
}

func (q *inquiry) examineObject(subject string, object survey.Object) {
	outcome, rollout := object.Outcome(), object.Rollout
	add := func(effect effect) { q.add(effect, subject, outcome.Reason, time.Time{}, ": %s", outcome.Message) }
	silent := meta.FindStatusCondition(object.Health.Conditions, v1alpha1.ConditionReady) == nil
	proven := rollout != nil && rollout.LastGoodRevision != "" && !object.Deleting

	switch {
	case silent && !q.before(object.Created.Add(grace)):
		q.add(unknown|degrading, subject, outcome.Reason, object.Created, " has no status from its controller")
	case !object.Observed():
		add(progressing | degrading)
	case outcome.State == kit.StateStalled && proven && rollout.Nodes.Selected > 0 && rollout.Nodes.Available == 0:
		add(degraded | unavailable)
	case outcome.State == kit.StateStalled:
		add(degraded)
	case outcome.State == kit.StateFailed:
		add(degrading)
	case outcome.State == kit.StateDone:
	case outcome.Reason == providers.ReasonReplicasUnavailable:
		// Kubernetes has no deadline for pods that crash after their rollout, so the provider never stalls.
		add(progressing | degrading)
	case proven && rollout.LastGoodRevision == rollout.Revision && rollout.Nodes.Removing == 0:
		// Nodes that join or reboot are no change of configuration, and matter only if they get stuck.
		if outcome.Reason != "Progressing" && outcome.Reason != "Paused" && rollout.Nodes.Selected > 0 {
			add(degrading)
		}
	case rollout != nil && outcome.Reason == "Progressing":
		// The rollout's own message counts nodes, and would have the status rewritten for each.
		q.add(progressing, subject, outcome.Reason, time.Time{}, " is moving to revision %s", rollout.Revision)
	default:
		add(progressing)
	}

	if rollout == nil || !object.Observed() {
		return
	}
	// A rollout goes on past a few failures, and its message then names none of them.
	for _, node := range rollout.FailedNodes {
		if !strings.Contains(outcome.Message, node.Message) || len(rollout.FailedNodes) > 1 {
			q.add(degraded, subject, "NodesFailed", time.Time{}, ": node %s: %s", node.Name, node.Message)
		}
	}
}

type namedObject struct {
	survey.Object
	subject string
}

// withoutMirrors reports a rollout under the name of its owner, which is what the user edits, and
// leaves the owner out while it only repeats the rollout.
func withoutMirrors(objects []survey.Object) []namedObject {
	owned := map[string]survey.Object{}
	for _, object := range objects {
		if object.Owner != "" {
			owned[object.Owner] = object
		}
	}
	var named []namedObject
	mirrored := map[string]bool{}
	for _, object := range objects {
		entry := namedObject{object, object.String()}
		if rollout, owns := owned[object.Kind.Kind+"/"+object.Key.Name]; owns && object.Observed() && sameOutcome(object, rollout) {
			entry.Object, mirrored[rollout.String()] = rollout, true
		}
		named = append(named, entry)
	}
	return slices.DeleteFunc(named, func(entry namedObject) bool { return mirrored[entry.subject] })
}

func sameOutcome(a, b survey.Object) bool {
	return a.Outcome().State == b.Outcome().State && a.Outcome().Reason == b.Outcome().Reason
}
