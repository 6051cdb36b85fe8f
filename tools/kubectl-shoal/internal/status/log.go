package status

import (
	"maps"
	"slices"

	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// changeLog turns a series of reports into a plain line for each change.
type changeLog struct {
	told map[string]fact
}

type fact struct {
	subject, text string
	// ending is told when the subject vanishes, unless it is empty.
	ending string
}

func (l *changeLog) changes(report *Report) (lines []string) {
	current := map[string]fact{}
	for _, f := range report.facts() {
		if current[f.subject] = f; l.told[f.subject].text != f.text {
			lines = append(lines, terminal.OneLine(f.subject+": "+f.text))
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(l.told)) {
		if _, remains := current[subject]; !remains && l.told[subject].ending != "" {
			lines = append(lines, terminal.OneLine(subject+": "+l.told[subject].ending))
		}
	}
	l.told = current
	return lines
}

func (r *Report) facts() (facts []fact) {
	if r.Stale {
		// Leases seem to lapse when nothing is heard, so the rest is only as good as this.
		facts = append(facts, fact{"warning", staleNotice, "The API server answers again."})
	}
	if len(r.Forbidden) > 0 {
		facts = append(facts, fact{subject: "notice", text: r.forbiddenNotice()})
	}
	for _, area := range r.Areas {
		for _, service := range area.Services {
			facts = append(facts, fact{subject: "service " + service.Name, text: service.text()})
			for _, object := range service.Objects {
				if object.Rollout != nil {
					for _, node := range object.Rollout.Nodes {
						facts = append(facts, fact{subject: object.String() + ", node " + node.Name, text: node.text()})
					}
				}
				facts = append(facts, fact{object.String(), object.text(), "Deleted"})
			}
		}
	}
	return facts
}

// text names a state only where no reason does, and always when it is Degraded, for grep.
func (s Standing) text() string {
	if s.Reason == "" || s.State == Degraded || s.State == Skipped {
		return joinSome(": ", string(s.State), s.Reason, s.Message)
	}
	return joinSome(": ", s.Reason, s.Message)
}
