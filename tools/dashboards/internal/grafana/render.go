package grafana

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"

	"shoal.dev/shared/api/areas"
)

const tag = "shoal"

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// Files returns the JSON of every dashboard, and under console/ that of each area for OpenShift's console.
func Files(all []areas.Area) (map[string]string, error) {
	models := map[string]any{}
	for _, b := range boards(all) {
		model, err := b.builder().Build()
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.name, err)
		}
		models[b.name] = model
	}
	for _, area := range all {
		if !area.Internal {
			models["console/"+area.Name] = areaBoard(area).forConsole()
		}
	}
	files := map[string]string{}
	for name, model := range models {
		text, err := json.MarshalIndent(model, "", "  ")
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", name, err)
		}
		files[name+".json"] = string(text) + "\n"
	}
	return files, nil
}

//nolint:staticcheck // The SDK prefers schema v2, which Grafana reads only from version 12 on.
func (b board) builder() *dashboard.DashboardBuilder {
	builder := dashboard.NewDashboardBuilder("Shoal / "+b.title).Uid("shoal-"+b.name).Tags([]string{tag}).
		Time("now-1h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Shoal").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).KeepTime(true).IncludeVars(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	if f := b.filter; f != nil {
		builder.WithVariable(dashboard.NewQueryVariableBuilder(f.label).Label(f.title).Datasource(datasource).
			Query(dashboard.StringOrMap{String: new(fmt.Sprintf("label_values(%s, %s)", f.series, f.label))}).
			Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
			Multi(true).IncludeAll(true).AllValue(".+"))
	}
	for i, p := range b.panels {
		builder.WithPanel(p.builder(uint32(i + 1)))
	}
	return builder
}

func (p panel) builder(id uint32) cog.Builder[dashboard.Panel] {
	query := prometheus.NewDataqueryBuilder().RefId("A").Datasource(datasource).Expr(p.query).LegendFormat(p.legend)
	unit := cmp.Or(p.unit, "short")
	switch p.view {
	case graph, stack:
		builder := timeseries.NewPanelBuilder().Id(id).Title(p.title).Span(p.width).Height(8).Datasource(datasource).
			WithTarget(query.Range()).Unit(unit).Min(0).
			Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
		if p.view == stack {
			builder.FillOpacity(40).LineInterpolation(common.LineInterpolationStepAfter).
				Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
		}
		return builder
	case list, valueList:
		return table.NewPanelBuilder().Id(id).Title(p.title).Span(p.width).Height(8).Datasource(datasource).
			WithTarget(query.Instant().Format(prometheus.PromQueryFormatTable)).NoValue("None").
			WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
				"excludeByName": map[string]bool{"Time": true, "Value": p.view == list},
				"renameByName":  map[string]string{"Value": "count"},
			}})
	}
	builder := stat.NewPanelBuilder().Id(id).Title(p.title).Span(p.width).Height(4).Datasource(datasource).
		WithTarget(query.Instant()).Unit(unit).NoValue("None").GraphMode(common.BigValueGraphModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"}))
	switch p.view {
	case alarm:
		return builder.Thresholds(colors("green", "red"))
	case lights:
		return builder.Thresholds(colors("red", "green")).ColorMode(common.BigValueColorModeBackground).TextMode(common.BigValueTextModeName)
	}
	return builder.ColorMode(common.BigValueColorModeNone)
}

func colors(belowOne, fromOne string) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps([]dashboard.Threshold{{Color: belowOne}, {Color: fromOne, Value: new(1.0)}})
}

// forConsole uses the rows and graph panels of early Grafana, which the console draws and the SDK no longer has.
func (b board) forConsole() map[string]any {
	var panels []map[string]any
	for i, p := range b.panels {
		panels = append(panels, map[string]any{
			"id": i + 1, "type": "graph", "title": p.title, "span": p.width / 2, "stack": p.view == stack,
			"legend":  map[string]bool{"show": true},
			"targets": []map[string]string{{"expr": p.query, "legendFormat": p.legend}},
		})
	}
	return map[string]any{"title": "Shoal / " + b.title, "tags": []string{tag}, "rows": []map[string]any{{"title": b.title, "panels": panels}}}
}
