package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

// startGrace is how long a service that was just installed or restarted may take to get its Lease.
const startGrace = 30 * time.Second

// selection narrows a report. The zero value selects everything.
type selection struct {
	// names are of areas, services, kinds or objects.
	names     []string
	namespace string
}

func (s selection) matches(names ...string) bool {
	return len(s.names) == 0 || slices.ContainsFunc(s.names, func(wanted string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) })
	})
}

func (s selection) matchesObject(object survey.Object) bool {
	kind, key := object.Kind, object.Key
	_, owner, _ := strings.Cut(object.Owner, "/")
	return s.matches(key.Name, kind.Kind, kind.Resource, kind.Kind+"/"+key.Name, kind.Resource+"/"+key.Name, object.Owner, owner)
}

func (s selection) reaches(object survey.Object) bool {
	return s.namespace == "" || object.Key.Namespace == "" || object.Key.Namespace == s.namespace
}

// build leaves out the services that have neither a Deployment nor objects.
func build(seen *snapshot, selected selection, now time.Time) Report {
	report := Report{State: Healthy, Areas: []Area{}, Forbidden: seen.forbidden, Stale: seen.stale}
	if len(seen.forbidden) > 0 {
		report.State = Unknown
	}
	for _, surveyed := range seen.areas {
		area := Area{Name: surveyed.Declared.Name, Title: surveyed.Declared.Title, State: Healthy}
		for _, installed := range surveyed.Services {
			whole := selected.matches(area.Name, installed.Name)
			service := serviceOf(installed, seen.forbidden, now)
			state := service.State
			for _, object := range installed.Objects {
				if (whole || selected.matchesObject(object)) && selected.reaches(object) {
					shown := objectOf(object, seen)
					service.Objects, state = append(service.Objects, shown), worse(state, shown.State)
				}
			}
			if whole && installed.Installed || len(service.Objects) > 0 {
				area.Services, area.State = append(area.Services, service), worse(area.State, state)
			}
		}
		if len(area.Services) > 0 {
			report.Areas, report.State = append(report.Areas, area), worse(report.State, area.State)
		}
	}
	return report
}

func serviceOf(s survey.Service, forbidden []string, now time.Time) Service {
	service := Service{Name: s.Name, Namespace: s.Namespace, Version: s.Version}
	switch {
	case slices.Contains(forbidden, "deployments") || s.Installed && slices.Contains(forbidden, "leases"):
		service.State = Unknown
	case !s.Installed:
		service.Standing = Standing{Degraded, "NotInstalled", "nothing looks after these objects, so their status may be out of date; install the chart " + s.Name}
	case s.Running && s.Updating:
		service.Standing = Standing{State: Progressing, Reason: "Updating"}
	case s.Running:
		service.State = Healthy
	case strings.HasSuffix(s.Problem, "scaled to 0"):
		service.Standing = Standing{Degraded, "Stopped", s.Problem}
		service.Advice = []Advice{{"start", fmt.Sprintf("kubectl -n %s scale deployment %s --replicas=1", s.Namespace, s.Name)}}
	case now.Sub(s.Until) < startGrace:
		service.Standing = Standing{Progressing, "NotRunning", s.Problem}
	default:
		service.Standing = Standing{Degraded, "NotRunning", s.Problem}
		service.Advice = []Advice{{"logs", fmt.Sprintf("kubectl -n %s logs -l %s=%s", s.Namespace, v1alpha1.ServiceLabel, s.Name)}}
	}
	return service
}

var stateOfOutcome = map[kit.State]State{
	kit.StateDone: Healthy, kit.StateWaiting: Progressing, kit.StateStalled: Degraded, kit.StateFailed: Degraded,
}

func objectOf(surveyed survey.Object, seen *snapshot) Object {
	outcome := surveyed.Outcome()
	object := Object{
		Kind: surveyed.Kind.Kind, Namespace: surveyed.Key.Namespace, Name: surveyed.Key.Name, Owner: surveyed.Owner,
		Standing: Standing{stateOfOutcome[outcome.State], outcome.Reason, outcome.Message}, Deleting: surveyed.Deleting,
	}
	if surveyed.Observed() {
		object.Since = surveyed.Since()
	}
	if surveyed.Rollout != nil {
		object.Rollout = rolloutOf(surveyed, seen)
		object.Advice = adviceFor(&object, surveyed.Rollout, seen.nodeNamespace)
	}
	return object
}
