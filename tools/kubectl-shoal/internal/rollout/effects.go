package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shoal.dev/services/runtime-rollout/preview"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// maxWaits bounds the lines for nodes that would wait. -o json has them all.
const maxWaits = 10

// effects are what a rollout's spec would do.
type effects struct {
	Rollout  string `json:"rollout"`
	Revision string `json:"revision"`
	// MaxUnavailable is absent where the machine-config operator sets the pace.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// Held is why no node would start for now.
	Held    string        `json:"held,omitempty"`
	Nodes   []nodeEffect  `json:"nodes"`
	Classes []classEffect `json:"runtimeClasses,omitempty"`
}

type nodeEffect struct {
	Name string `json:"name"`
	treatment
	Evicts   []string `json:"evicts,omitempty"`
	WaitsFor []string `json:"waitsFor,omitempty"`
}

// treatment is what nodes can have in common.
type treatment struct {
	Action   action `json:"action"`
	From     string `json:"from,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Restarts bool   `json:"restartsRuntime"`
	Drains   bool   `json:"drains"`
	Reboots  bool   `json:"reboots"`
}

type classEffect struct {
	Name   string `json:"name"`
	Action string `json:"action"`
}

type action string

const (
	install   action = "install"
	upgrade   action = "upgrade"
	repair    action = "repair"
	adopt     action = "adopt"
	uninstall action = "uninstall"
	skip      action = "skip"
	keep      action = "keep"
)

var actions = []action{install, upgrade, repair, adopt, uninstall, skip, keep}

func effectsOf(rollout *v1alpha1.RuntimeRollout, p *preview.Preview) *effects {
	e := &effects{Rollout: rollout.Name, Revision: p.Revision, MaxUnavailable: p.Window, Nodes: []nodeEffect{}}
	if p.Halt != "" {
		e.Held = "the rollout stays halted until a retry: " + p.Halt
	} else if rollout.Spec.Strategy.Paused && rollout.DeletionTimestamp == nil {
		e.Held = "spec.strategy.paused is set, so this happens once the rollout is resumed"
	}
	for _, fate := range p.Nodes {
		e.Nodes = append(e.Nodes, nodeEffect{fate.Node, treatmentOf(fate), fate.Evictions, fate.Awaited})
	}
	for action, names := range map[string][]string{"create": p.Created, "change": p.Changed, "delete": p.Deleted} {
		for _, name := range names {
			e.Classes = append(e.Classes, classEffect{name, action})
		}
	}
	slices.SortFunc(e.Classes, func(a, b classEffect) int { return cmp.Compare(a.Name, b.Name) })
	return e
}

func treatmentOf(fate preview.Fate) treatment {
	t := treatment{From: fate.Revision, Reason: fate.Skip, Drains: fate.Drains, Reboots: fate.Reboots}
	switch {
	case fate.Skip != "":
		t.Action = skip
	case fate.Task == "":
		t.Action = keep
	case fate.Task == v1alpha1.TaskAdopt:
		t.Action = adopt
	case fate.Task == v1alpha1.TaskRepair:
		t.Action = repair
	case fate.Task == v1alpha1.TaskUninstall:
		t.Action, t.Restarts = uninstall, true
	case fate.Revision == "":
		t.Action, t.Restarts = install, true
	default:
		t.Action, t.Restarts = upgrade, true
	}
	return t
}

func (t treatment) acts() bool { return t.Action != skip && t.Action != keep }

func (e *effects) touchesNodes() bool {
	return slices.ContainsFunc(e.Nodes, func(node nodeEffect) bool { return node.acts() })
}

func (e *effects) any() bool { return len(e.Classes) > 0 || e.touchesNodes() }

// Lines gives the nodes that are treated alike one entry.
func (e *effects) Lines(style terminal.Style) []string {
	lines := []string{e.headline()}
	if e.Held != "" {
		lines = append(lines, style.Yellow(terminal.OneLine(e.Held)))
	}
	var order []treatment
	names, evictions := map[treatment][]string{}, map[treatment]int{}
	var waits []string
	for _, node := range e.Nodes {
		if names[node.treatment] == nil {
			order = append(order, node.treatment)
		}
		names[node.treatment] = append(names[node.treatment], node.Name)
		evictions[node.treatment] += len(node.Evicts)
		if len(node.WaitsFor) > 0 {
			waits = append(waits, entry(style.Yellow, "wait", node.Name+" waits for "+kit.Enumerate(node.WaitsFor)))
		}
	}
	slices.SortStableFunc(order, func(a, b treatment) int { return slices.Index(actions, a.Action) - slices.Index(actions, b.Action) })
	for _, t := range order {
		paint := map[action]func(string) string{uninstall: style.Red, skip: style.Yellow, keep: style.Faint}[t.Action]
		if paint == nil {
			paint = style.Cyan
		}
		lines = append(lines, entry(paint, string(t.Action), terminal.Count(len(names[t]), "node")+t.describe(evictions[t])),
			entry(paint, "", "")+style.Faint(kit.Enumerate(names[t])))
	}
	if len(waits) > maxWaits {
		waits = append(waits[:maxWaits], entry(style.Yellow, "wait", fmt.Sprintf("and %d more, which -o json lists", len(waits)-maxWaits)))
	}
	lines = append(lines, waits...)
	for _, class := range e.Classes {
		lines = append(lines, entry(style.Cyan, class.Action, "RuntimeClass "+class.Name))
	}
	return lines
}

func (e *effects) headline() string {
	switch {
	case len(e.Nodes) == 0:
		return "No node matches the selector."
	case !e.touchesNodes():
		return "No node would be touched."
	case e.MaxUnavailable == 0:
		return fmt.Sprintf("Revision %s, at the machine-config operator's pace:", e.Revision)
	}
	return fmt.Sprintf("Revision %s, at most %s at a time:", e.Revision, terminal.Count(e.MaxUnavailable, "node"))
}

func entry(paint func(string) string, action, text string) string {
	return paint(fmt.Sprintf("%-10s", action)) + terminal.OneLine(text)
}

func (t treatment) describe(evictions int) string {
	var steps []string
	switch {
	case t.Action == skip:
		return ": " + t.Reason
	case t.Action == keep:
		return ": up to date"
	case t.Action == adopt:
		return ": verified as they are, and installed only if a handler is missing"
	case t.Action == repair:
		return ": checked, and restarted only if the runtime has to be restored"
	case t.Reboots:
		steps = []string{"drain", "reboot"}
	case t.Drains:
		steps = []string{"drain (" + terminal.Count(evictions, "pod") + " evicted)", "restart the container runtime"}
	default:
		steps = []string{"restart the container runtime, with no drain"}
	}
	if t.From != "" {
		return " at " + t.From + ": " + strings.Join(steps, ", then ")
	}
	return ": " + strings.Join(steps, ", then ")
}
