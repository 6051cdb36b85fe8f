// Package verdict turns the survey of an area into the status of its ClusterOperator. It reads no clock and makes no request.
package verdict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/shared/kit/survey"
)

const (
	maxLines   = 10
	asExpected = "AsExpected"
	noData     = "NoData"
)

// Upgrades is what Upgradeable does about a fault.
type Upgrades int

const (
	// Advise is for plain Kubernetes, where nothing reads the condition.
	Advise Upgrades = iota
	// Allow keeps the condition True, as OpenShift obeys a False from any ClusterOperator.
	Allow
	// Block is for OpenShift, if the user has asked for it.
	Block
)

type Policy struct {
	DegradedAfter time.Duration
	Upgrades      Upgrades
}

type condition = configv1.ClusterOperatorStatusCondition

// Reach returns the status that follows the previous one, and how soon it may change with no event. Zero means never.
func Reach(area survey.Area, previous configv1.ClusterOperatorStatus, policy Policy, now time.Time) (configv1.ClusterOperatorStatus, time.Duration) {
	services := area.Installed()
	q := &inquiry{now: now}
	q.examine(services)
	extension := q.applyInertia(previous.Extension, policy.DegradedAfter)

	conditions := []condition{
		q.available(services, previous),
		q.judge(configv1.OperatorProgressing, progressing, configv1.ConditionTrue, "Nothing is changing"),
		q.judge(configv1.OperatorDegraded, degraded, configv1.ConditionTrue, "No lasting fault"),
		q.upgradeable(policy.Upgrades),
	}
	for i, next := range conditions {
		conditions[i].LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
		if old := find(previous, next.Type); old.Status == next.Status {
			conditions[i].LastTransitionTime = old.LastTransitionTime
		}
	}
	return configv1.ClusterOperatorStatus{
		Conditions: conditions, Versions: versions(services, previous.Versions), RelatedObjects: related(area), Extension: extension,
	}, q.recheck
}

// memory is kept in status.extension. A condition's own lastTransitionTime won't do: Reconciling
// keeps it when a long rollout meets a brief error, and a status for an older spec has none.
type memory struct {
	FaultySince map[string]time.Time `json:"faultySince"`
}

// applyInertia makes the faults that have lasted degraded, and returns when the others began.
func (q *inquiry) applyInertia(stored runtime.RawExtension, inertia time.Duration) runtime.RawExtension {
	var old memory
	_ = json.Unmarshal(stored.Raw, &old) // What can't be read only restarts the clocks.
	next := memory{map[string]time.Time{}}
	for i, f := range q.findings {
		if !f.has(degrading) {
			continue
		}
		since := f.since
		if since.IsZero() {
			since = cmp.Or(old.FaultySince[f.subject], q.now.Truncate(time.Second).UTC())
			next.FaultySince[f.subject] = since
		}
		if !q.before(since.Add(inertia)) {
			q.findings[i].effect |= degraded
		}
	}
	if len(next.FaultySince) == 0 {
		return runtime.RawExtension{}
	}
	raw, _ := json.Marshal(next) // Strings and times always encode.
	return runtime.RawExtension{Raw: raw}
}

// judge is abnormal if a finding has the effect, else Unknown if a source is silent, else normal.
func (q *inquiry) judge(kind configv1.ClusterStatusConditionType, effect effect, abnormal configv1.ConditionStatus, normalMessage string) condition {
	if causes := q.with(effect); len(causes) > 0 {
		return condition{Type: kind, Status: abnormal, Reason: reasons(causes), Message: lines(causes)}
	}
	if silent := q.with(unknown); len(silent) > 0 {
		return condition{Type: kind, Status: configv1.ConditionUnknown, Reason: noData, Message: lines(silent)}
	}
	normal := configv1.ConditionTrue
	if abnormal == configv1.ConditionTrue {
		normal = configv1.ConditionFalse
	}
	return condition{Type: kind, Status: normal, Reason: asExpected, Message: normalMessage}
}

func (q *inquiry) available(services []survey.Service, previous configv1.ClusterOperatorStatus) condition {
	names := make([]string, len(services))
	for i, service := range services {
		names[i] = service.Name
	}
	available := q.judge(configv1.OperatorAvailable, unavailable, configv1.ConditionFalse, "Running: "+strings.Join(names, ", "))
	updating := slices.IndexFunc(services, func(service survey.Service) bool { return service.Updating })
	rolledOutBefore := slices.ContainsFunc(previous.Versions, func(entry configv1.OperandVersion) bool { return entry.Name == wholeArea })
	if available.Status == configv1.ConditionTrue && updating >= 0 && !rolledOutBefore {
		available.Status, available.Reason = configv1.ConditionFalse, "Installing"
		available.Message = fmt.Sprintf("Service %s isn't rolled out yet", names[updating])
	}
	return available
}

func (q *inquiry) upgradeable(upgrades Upgrades) condition {
	upgradeable := q.judge(configv1.OperatorUpgradeable, degraded, configv1.ConditionFalse, "Nothing to do before a cluster upgrade")
	switch {
	case upgradeable.Status != configv1.ConditionFalse:
	case upgrades == Advise:
		upgradeable.Message += "\nFix this before you upgrade the cluster. Kubernetes doesn't enforce that."
	case upgrades == Allow:
		upgradeable.Status, upgradeable.Reason = configv1.ConditionTrue, "NotEnforced"
		upgradeable.Message += "\nThis doesn't block a cluster upgrade, as the chart value openshift.blockUpgrades is off."
	}
	return upgradeable
}

func (q *inquiry) with(effect effect) []finding {
	return slices.DeleteFunc(slices.Clone(q.findings), func(f finding) bool { return !f.has(effect) })
}

func reasons(findings []finding) string {
	var all []string
	for _, f := range findings[:min(len(findings), maxLines)] {
		all = append(all, f.reason)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "::")
}

func lines(findings []finding) string {
	var all []string
	for _, f := range findings[:min(len(findings), maxLines)] {
		all = append(all, f.line)
	}
	if more := len(findings) - maxLines; more > 0 {
		all = append(all, fmt.Sprintf("And %d more: see kubectl shoal status", more))
	}
	return strings.Join(all, "\n")
}

func find(status configv1.ClusterOperatorStatus, kind configv1.ClusterStatusConditionType) condition {
	for _, c := range status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}
