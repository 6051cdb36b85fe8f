package provider

import (
	"context"
	"fmt"
	"strings"

	"shoal.dev/services/provider-installer/preview"
	"shoal.dev/shared/api/providers"
	"shoal.dev/tools/kubectl-shoal/internal/plan"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// Planners returns a planner for each provider kind.
func Planners() (planners []plan.Planner) {
	var session *preview.Session
	for _, kind := range providers.Types {
		planners = append(planners, plan.Planner{
			Kind: providers.GroupVersion.WithKind(kind.Kind).GroupKind(),
			Plan: func(ctx context.Context, request *plan.Request) (_ plan.Prediction, err error) {
				provider := kind.New()
				if err = request.Decode(provider); err == nil && session == nil {
					session, err = preview.Open(ctx, request.API)
				}
				if err != nil {
					return plan.Prediction{}, err
				}
				planned, err := session.Plan(ctx, provider, request.Documents)
				if preview.IsRefusal(err) {
					return plan.Prediction{Refusal: err.Error()}, nil
				} else if err != nil {
					return plan.Prediction{}, err
				}
				return plan.Prediction{Changes: len(planned.Changes) > 0, Details: details{planned}}, nil
			},
		})
	}
	return planners
}

type details struct{ *preview.Plan }

func (d details) Lines(style terminal.Style) []string {
	version := d.Version
	if d.Installed != "" && d.Installed != d.Version {
		version = d.Installed + " to " + d.Version
	}
	counts := map[string]int{}
	for _, change := range d.Changes {
		counts[change.Action]++
	}
	lines := []string{fmt.Sprintf("%s: %d to create, %d to change, %d to delete", terminal.Printable(version), counts["create"], counts["change"], counts["delete"])}
	for _, note := range d.Notes {
		lines = append(lines, style.Yellow("note: ")+terminal.Printable(note))
	}
	for _, change := range d.Changes {
		lines = append(lines, change.Action+" "+style.Bold(terminal.Printable(change.String())))
		for line := range strings.Lines(change.Diff) {
			switch line = terminal.Printable(strings.TrimSuffix(line, "\n")); {
			case strings.HasPrefix(line, "+"):
				line = style.Green(line)
			case strings.HasPrefix(line, "-"):
				line = style.Red(line)
			}
			lines = append(lines, "  "+line)
		}
	}
	return lines
}
