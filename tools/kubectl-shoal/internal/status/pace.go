package status

import "time"

// paceSamples makes the estimate follow the recent pace, which rises as the window grows.
const paceSamples = 20

// paces remembers how each rollout has moved while it was watched.
type paces map[string]*pace

type pace struct {
	// goal changes with the revision, and with a deletion.
	goal string
	// total is the most nodes that a deletion was seen to have left.
	total   int
	samples []sample
}

type sample struct {
	at   time.Time
	done int
}

// estimate adds to the report what only a watch can know.
func (p paces) estimate(report *Report, now time.Time) {
	for _, object := range report.objects() {
		if object.Rollout == nil {
			continue
		}
		goal, progress := object.Rollout.Revision, &object.Rollout.progress
		if object.Deleting {
			goal += " deleted"
		}
		if p[object.Name] == nil || p[object.Name].goal != goal {
			p[object.Name] = &pace{goal: goal}
		}
		known := p[object.Name]
		if object.Deleting && !object.Rollout.complete {
			// A status counts only the nodes that still have the runtime.
			known.total = max(known.total, progress.total)
			progress.done, progress.total = known.total-progress.total, known.total
		}
		if object.State != Progressing || object.Reason == "Paused" {
			known.samples = nil
			continue
		}
		progress.left = known.left(progress.done, progress.total-progress.done-progress.failed-int(object.Rollout.Counts.Skipped), now)
	}
}

// left is zero until a node has finished, and again once the rollout is overdue.
func (p *pace) left(done, remaining int, now time.Time) time.Duration {
	if len(p.samples) == 0 || p.samples[len(p.samples)-1].done != done {
		p.samples = append(p.samples[max(len(p.samples)-paceSamples+1, 0):], sample{now, done})
	}
	first, last := p.samples[0], p.samples[len(p.samples)-1]
	if last.done <= first.done || remaining <= 0 {
		return 0
	}
	perNode := last.at.Sub(first.at) / time.Duration(last.done-first.done)
	return max(last.at.Add(perNode*time.Duration(remaining)).Sub(now), 0)
}
