package generate

import (
	"context"
	"encoding/json"
	"slices"

	"shoal.dev/tools/workspace"
)

// areasCommand runs as a program, so that this module needs neither Kubernetes nor Grafana's SDK.
const areasCommand = "./tools/dashboards/cmd/area-files"

// fromAreas returns the files that follow from shared/api/areas, if a chart that holds them is asked for.
func fromAreas(ctx context.Context, w *workspace.Workspace, charts []workspace.Chart) (files, error) {
	if !slices.ContainsFunc(charts, func(chart workspace.Chart) bool { return chart.Name == "metrics" || chart.Name == "cluster-status" }) {
		return nil, nil
	}
	out, err := workspace.Command{Dir: w.Root}.Run(ctx, "go", "run", areasCommand)
	if err != nil {
		return nil, err
	}
	var byPath map[string]string
	if err := json.Unmarshal(out, &byPath); err != nil {
		return nil, err
	}
	wanted := files{}
	for path, content := range byPath {
		wanted[w.Path(path)] = []byte(content)
	}
	return wanted, nil
}
