// Package grafana describes Shoal's dashboards, and renders them with Grafana's foundation SDK.
//
// Queries on the metrics service's series take a max, as each of its replicas exports them all.
package grafana

import (
	"fmt"
	"slices"
	"strings"

	"shoal.dev/shared/api/areas"
)

type board struct {
	name, title string
	filter      *filter
	panels      []panel
}

// filter is a drop-down of a label's values. Queries use it as $<label>.
type filter struct{ title, series, label string }

type view int

const (
	// graph shows values over time, and stack adds them up.
	graph view = iota
	stack
	// count is one present value, and alarm one that turns red above 0.
	count
	alarm
	// lights has one tile for each series: green for 1, red for 0.
	lights
	// list shows the labels of the present series, and valueList their values too.
	list
	valueList
)

type panel struct {
	view view
	// width is in 24ths. The panels of a row must fill it.
	width                      uint32
	title, query, legend, unit string
}

func boards(all []areas.Area) []board {
	result := []board{overview(all), rollouts, controllers}
	for _, area := range all {
		if !area.Internal {
			result = append(result, areaBoard(area))
		}
	}
	return result
}

func overview(all []areas.Area) board {
	var names []string
	for _, area := range all {
		names = append(names, area.Name)
	}
	inAreas := fmt.Sprintf(`area=~"%s"`, strings.Join(names, "|"))
	return board{name: "overview", title: "Overview", panels: slices.Concat([]panel{
		{view: alarm, width: 6, title: "Services down", query: `sum(1 - max by (shoal_service) (shoal_service_up))`},
		{view: alarm, width: 6, title: "Objects stalled", query: `sum(max by (area, kind) (shoal_objects{state="stalled"}))`},
		{view: alarm, width: 6, title: "Nodes failed", query: `sum(max by (rollout) (shoal_rollout_nodes{state="failed"}))`},
		{view: count, width: 6, title: "Sandboxed pods running", query: `sum(max by (runtime_class) (shoal_runtime_class_pods{phase="Running"}))`},
		{view: lights, width: 24, title: "Areas with every service running and nothing stalled", legend: "{{area}}",
			query: `min by (area) (shoal_service_up{` + inAreas + `} or (shoal_objects{state="stalled"} == bool 0))`},
		{view: list, width: 12, title: "Alerts firing",
			query: `max by (alertname, severity, shoal_service, rollout, node, object) (ALERTS{alertstate="firing", part_of="shoal"})`},
		failedNodes(12, ".+"),
	}, standing(inAreas))}
}

// standing is what can be said of any area.
func standing(selector string) []panel {
	return []panel{
		{view: lights, width: 24, title: "Services", legend: "{{shoal_service}}", query: `max by (shoal_service) (shoal_service_up{` + selector + `})`},
		{view: list, width: 12, title: "Objects that are not ready",
			query: `max by (kind, object, condition, reason) (shoal_object_condition{` + selector + `, condition!="Ready"}) == 1`},
		{view: stack, width: 12, title: "Objects by state", legend: "{{state}}", query: `sum by (state) (max by (area, kind, state) (shoal_objects{` + selector + `}))`},
	}
}

func failedNodes(width uint32, rollout string) panel {
	return panel{view: list, width: width, title: "Failed nodes (kubectl shoal status has the causes)",
		query: `max by (rollout, node, reason) (shoal_rollout_node_failed{rollout=~"` + rollout + `"})`}
}

func areaBoard(area areas.Area) board {
	return board{name: area.Name, title: area.Title, panels: append(standing(fmt.Sprintf("area=%q", area.Name)), areaPanels[area.Name]...)}
}

// areaPanels adds to the dashboard that every area gets.
var areaPanels = map[string][]panel{
	"sandboxed-containers": {
		{view: stack, width: 12, title: "Running pods by class", legend: "{{runtime_class}}", query: `max by (runtime_class) (shoal_runtime_class_pods{phase="Running"})`},
		{view: graph, width: 12, title: "Pending and failed pods", legend: "{{runtime_class}} {{phase}}", query: `max by (runtime_class, phase) (shoal_runtime_class_pods{phase=~"Pending|Failed"})`},
		{view: graph, width: 12, title: "Failed peer pods", legend: "kata-remote", unit: "percent", query: `max(kata_remote_workload_failure_ratio)`},
		{view: list, width: 12, title: "Feature gates", query: `max by (gate, value, origin) (shoal_feature_gate)`},
	},
}

func ofRollouts(series, labels string) string {
	return `max by (rollout` + labels + `) (shoal_rollout_` + series + `{rollout=~"$rollout"})`
}

func nodesIn(state string) string {
	return `max by (rollout) (shoal_rollout_nodes{rollout=~"$rollout", state="` + state + `"})`
}

var rollouts = board{name: "runtime-rollout", title: "Runtime rollout", filter: &filter{"Rollout", "shoal_rollout_selected_nodes", "rollout"}, panels: []panel{
	{view: count, width: 6, title: "Updated", legend: "{{rollout}}", unit: "percentunit", query: nodesIn("updated") + " / clamp_min(" + ofRollouts("selected_nodes", "") + ", 1)"},
	{view: count, width: 6, title: "Nodes that accept sandboxes", legend: "{{rollout}}", query: ofRollouts("available_nodes", "")},
	{view: alarm, width: 6, title: "Nodes failed", legend: "{{rollout}}", query: nodesIn("failed")},
	{view: alarm, width: 6, title: "Stalled for", legend: "{{rollout}}", unit: "s", query: ofRollouts("stalled_seconds", "")},
	{view: stack, width: 12, title: "Nodes by state", legend: "{{state}}", query: "sum by (state) (" + ofRollouts("nodes", ", state") + ")"},
	{view: stack, width: 12, title: "Nodes by revision", legend: "{{rollout}} {{revision}}", query: ofRollouts("revision_nodes", ", revision")},
	failedNodes(12, "$rollout"),
	{view: valueList, width: 12, title: "Nodes by image", query: ofRollouts("revision_nodes", ", revision, image")},
}}

// byService sums a process's series under its service's name, which only shoal_build_info is sure to have.
func byService(labels, query string) string {
	return `sum by (shoal_service` + labels + `) (` + query +
		` * on (job, instance) group_left (shoal_service) max by (job, instance, shoal_service) (shoal_build_info{shoal_service=~"$shoal_service"}))`
}

func rate(series string) string { return "rate(" + series + "[$__rate_interval])" }

func p99(histogram string) string {
	return "histogram_quantile(0.99, " + byService(", le", rate(histogram+"_bucket")) + ")"
}

const service = "{{shoal_service}}"

var controllers = board{name: "controllers", title: "Controller health", filter: &filter{"Service", "shoal_build_info", "shoal_service"}, panels: []panel{
	{view: lights, width: 12, title: "Has a leader", legend: service, query: byService("", "shoal_leader")},
	{view: valueList, width: 12, title: "Replicas by version", query: `count by (shoal_service, version) (shoal_build_info{shoal_service=~"$shoal_service"})`},
	{view: graph, width: 12, title: "Syncs by result", legend: service + " {{result}}", unit: "ops", query: byService(", result", rate("shoal_sync_duration_seconds_count"))},
	{view: graph, width: 12, title: "Sync time, 99th percentile", legend: service, unit: "s", query: p99("shoal_sync_duration_seconds")},
	{view: graph, width: 12, title: "Queue depth", legend: service + " {{loop}}", query: byService(", loop", "shoal_queue_depth")},
	{view: graph, width: 12, title: "Queue wait, 99th percentile", legend: service, unit: "s", query: p99("shoal_queue_wait_seconds")},
	{view: graph, width: 8, title: "API requests by status", legend: service + " {{code}}", unit: "reqps", query: byService(", code", rate("shoal_api_requests_total"))},
	{view: graph, width: 8, title: "CPU cores", legend: service, query: byService("", rate("process_cpu_seconds_total"))},
	{view: graph, width: 8, title: "Resident memory", legend: service, unit: "bytes", query: byService("", "process_resident_memory_bytes")},
}}
