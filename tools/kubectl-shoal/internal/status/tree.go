package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// maxGroups bounds the lines that one rollout's nodes take.
const maxGroups = 10

const staleNotice = "The API server doesn't answer, so this may be out of date."

// drawing turns a report into a tree.
type drawing struct {
	terminal.Style
	*Report
	now time.Time
}

func (r *Report) tree(style terminal.Style, width int, now time.Time) []string {
	d := drawing{style, r, now}
	var lines []string
	if r.Stale {
		lines = append(lines, d.Yellow(staleNotice))
	}
	for _, area := range r.Areas {
		branch := terminal.Branch{Head: d.head(area.State, d.Bold(area.Title), "")}
		for _, service := range area.Services {
			branch.Children = append(branch.Children, d.service(service))
		}
		lines = append(lines, branch.Draw(style, width)...)
	}
	if len(r.Forbidden) > 0 {
		notice := terminal.Branch{Head: d.head(Unknown, "This is not everything", ""), Text: r.forbiddenNotice()}
		lines = append(lines, notice.Draw(style, width)...)
	}
	return lines
}

func (r *Report) forbiddenNotice() string {
	return "you may not list these in all namespaces: " + kit.Enumerate(r.Forbidden)
}

// head gives each state a sign of its own, so that colour adds nothing that is needed.
func (d drawing) head(state State, name, reason string, remarks ...string) string {
	sign, paint := "·", d.Faint
	switch state {
	case Healthy:
		sign, paint = "✓", d.Green
	case Progressing:
		sign, paint = "●", d.Cyan
	case Degraded:
		sign, paint = "✗", d.Red
	case Skipped:
		sign, paint = "!", d.Yellow
	case Unknown:
		sign, paint = "?", d.Yellow
	}
	return joinSome("  ", paint(sign)+" "+name, paint(terminal.OneLine(reason)), d.Faint(terminal.OneLine(joinSome(", ", remarks...))))
}

func joinSome(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func (d drawing) service(service Service) terminal.Branch {
	branch := terminal.Branch{
		Head: d.head(service.State, service.Name, service.Reason, service.Version), Text: service.Message, Lines: d.advice(service.Advice),
	}
	for _, object := range service.Objects {
		branch.Children = append(branch.Children, d.object(&object))
	}
	return branch
}

func (d drawing) advice(advice []Advice) (lines []string) {
	for _, a := range advice {
		lines = append(lines, d.Faint(fmt.Sprintf("%-6s ", a.To+":"))+d.Bold(a.Command))
	}
	return lines
}

func (d drawing) object(object *Object) terminal.Branch {
	var remarks []string
	if !object.Since.IsZero() && object.State != Healthy {
		remarks = append(remarks, "for "+duration.HumanDuration(d.now.Sub(object.Since)))
	}
	if object.Rollout != nil && object.State == Healthy {
		remarks = append(remarks, object.Rollout.Image)
	}
	if object.Deleting {
		remarks = append(remarks, "being deleted")
	}
	if object.Owner != "" {
		remarks = append(remarks, "made for "+object.Owner)
	}
	branch := terminal.Branch{Head: d.head(object.State, d.Bold(object.String()), object.Reason, remarks...), Text: d.news(object)}
	if rollout := object.Rollout; rollout != nil {
		if rollout.progress.total > 0 {
			branch.Lines = append(branch.Lines, d.bar(object))
		}
		branch.Children = d.nodes(rollout)
	}
	branch.Footer = d.advice(object.Advice)
	return branch
}

// news is the part of an object's message that the rest of the tree doesn't tell.
func (d drawing) news(object *Object) string {
	if object.Rollout == nil {
		for _, other := range d.objects() {
			if other.Owner == object.Kind+"/"+object.Name && other.Message == object.Message {
				return "see " + other.String()
			}
		}
		return object.Message
	}
	if slices.Contains([]string{"RolledOut", "Progressing", "Uninstalling", "Paused"}, object.Reason) {
		return ""
	}
	for _, node := range object.Rollout.Nodes {
		if start, _, repeats := strings.Cut(object.Message, ": "+node.Message); repeats && node.Message != "" {
			switch object.Reason {
			case "Halted":
				return start
			case "NodesFailed", "NoEligibleNodes", node.Reason:
				return ""
			}
		}
	}
	return object.Message
}

func (d drawing) bar(object *Object) string {
	rollout, p := object.Rollout, object.Rollout.progress
	parts := []string{fmt.Sprintf("%d/%d nodes at %s", p.done, p.total, terminal.OneLine(rollout.Revision))}
	if object.Deleting {
		parts = []string{terminal.Count(p.total-p.done, "node") + " to uninstall"}
	}
	if p.failed > 0 {
		parts = append(parts, d.Red(fmt.Sprintf("%d failed", p.failed)))
	}
	if skipped := rollout.Counts.Skipped; skipped > 0 {
		parts = append(parts, d.Yellow(fmt.Sprintf("%d skipped", skipped)))
	}
	if removing := rollout.Counts.Removing; removing > 0 && !object.Deleting {
		parts = append(parts, fmt.Sprintf("%d to uninstall", removing))
	}
	if p.left > 0 {
		parts = append(parts, "about "+duration.HumanDuration(p.left+time.Second)+" left")
	}
	return d.Bar(p.done, p.failed, p.working, p.total) + " " + strings.Join(parts, ", ")
}

func (d drawing) nodes(rollout *Rollout) (branches []terminal.Branch) {
	if rollout.complete {
		var nameWidth, revisionWidth int
		for _, node := range rollout.Nodes {
			nameWidth, revisionWidth = max(nameWidth, len(node.Name)), max(revisionWidth, len(node.Revision))
		}
		for _, node := range rollout.Nodes {
			columns := joinSome("  ", fmt.Sprintf("%-*s", nameWidth, node.Name), d.Faint(fmt.Sprintf("%-*s", revisionWidth, terminal.OneLine(node.Revision))))
			branches = append(branches, terminal.Branch{Head: d.head(node.State, columns, node.Reason), Text: node.Message})
		}
		return branches
	}

	// Nodes with one cause share a line.
	var causes []Standing
	names := map[Standing][]string{}
	for _, node := range rollout.Nodes {
		if names[node.Standing] == nil {
			causes = append(causes, node.Standing)
		}
		names[node.Standing] = append(names[node.Standing], terminal.OneLine(node.Name))
	}
	for _, cause := range causes[:min(len(causes), maxGroups)] {
		branches = append(branches, terminal.Branch{Head: d.head(cause.State, kit.Enumerate(names[cause]), cause.Reason), Text: cause.Message})
	}
	if len(causes) > maxGroups {
		branches = append(branches, terminal.Branch{Head: d.Faint("… and more, which --nodes lists")})
	}
	return branches
}
