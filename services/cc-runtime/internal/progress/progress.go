// Package progress puts a rollout's nodes into the lists of a CcRuntime's status.
package progress

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit/adapter"
)

// Update derives the lists from the nodes. The earlier status tells only which nodes have lost the runtime,
// as those keep no trace of it, and whether there has been an upgrade.
func Update(status *ccruntime.Status, rollout *v1alpha1.RuntimeRollout, nodes []adapter.Node, exists func(node string) bool) {
	var install ccruntime.Installation
	var uninstall ccruntime.Uninstallation
	var upgrade ccruntime.Upgrade
	removed := tracked(status)
	for _, node := range nodes {
		removed.Delete(node.Name)
		switch node.State {
		case adapter.Installed:
			install.Completed.Nodes = append(install.Completed.Nodes, node.Name)
		case adapter.FailedToInstall, adapter.Skipped:
			fail(&install.Failed, node)
			if node.Upgrade {
				fail(&upgrade.Failed, node)
			}
		case adapter.WaitingToInstall, adapter.Installing:
			if node.State == adapter.Installing {
				install.InProgress.Nodes = append(install.InProgress.Nodes, node.Name)
			}
			if node.Upgrade {
				upgrade.InProgress.Nodes = append(upgrade.InProgress.Nodes, node.Name)
			}
		case adapter.WaitingToUninstall, adapter.Uninstalling:
			uninstall.InProgress.Nodes = append(uninstall.InProgress.Nodes, node.Name)
		case adapter.FailedToUninstall:
			fail(&uninstall.Failed, node)
		}
	}
	uninstall.Completed.Nodes = slices.DeleteFunc(sets.List(removed), func(name string) bool { return !exists(name) })
	install.Completed.Count, install.InProgress.Count = len(install.Completed.Nodes), len(install.InProgress.Nodes)
	uninstall.Completed.Count, uninstall.InProgress.Count = len(uninstall.Completed.Nodes), len(uninstall.InProgress.Nodes)
	upgrade.InProgress.Count = len(upgrade.InProgress.Nodes)

	newRevision := status.Revision != rollout.Status.Revision && len(status.Revisions) > 0
	if newRevision || status.Upgrade.Revision != "" || upgrade.InProgress.Count+upgrade.Failed.Count > 0 {
		upgrade.Revision, upgrade.Completed = rollout.Status.Revision, install.Completed
	}
	status.Installation, status.Uninstallation, status.Upgrade = install, uninstall, upgrade
	status.Rollout, status.Revision, status.Revisions = rollout.Name, rollout.Status.Revision, rollout.Status.Revisions
	status.TotalNodesCount = int(rollout.Status.Nodes.Selected)
	if rollout.DeletionTimestamp != nil {
		status.TotalNodesCount = uninstall.Completed.Count + uninstall.InProgress.Count + uninstall.Failed.Count
	}
}

// InOwnTerms has a rollout's message name the fields of a CcRuntime.
func InOwnTerms(message string) string { return fieldNames.Replace(message) }

var fieldNames = strings.NewReplacer("spec.tolerations", "spec.ccTolerations", "spec.runtimeClasses", "spec.config.runtimeClasses", "spec.handlers", "spec.config.runtimeClasses")

// Classes is status.runtimeClass, which leaves out the alias of the default class.
func Classes(rollout *v1alpha1.RuntimeRollout) string {
	classes := slices.CompactFunc(slices.Clone(rollout.Spec.RuntimeClasses), func(a, b v1alpha1.RuntimeClass) bool { return a.Handler == b.Handler })
	names := make([]string, len(classes))
	for i, class := range classes {
		names[i] = class.Name
	}
	return strings.Join(names, ",")
}

// tracked are the nodes that the status knows to have, or to have had, the runtime.
func tracked(status *ccruntime.Status) sets.Set[string] {
	if status.Rollout == "" {
		return sets.New[string]() // The original's lists may name nodes that never were ours.
	}
	uninstall := status.Uninstallation
	nodes := sets.New(slices.Concat(status.Installation.Completed.Nodes, uninstall.InProgress.Nodes, uninstall.Completed.Nodes)...)
	for _, failed := range uninstall.Failed.Nodes {
		nodes.Insert(failed.Name)
	}
	return nodes
}

func fail(failed *ccruntime.Failed, node adapter.Node) {
	if failed.Count++; failed.Count <= v1alpha1.MaxListedNodes {
		failed.Nodes = append(failed.Nodes, ccruntime.FailedNode{Name: node.Name, Error: InOwnTerms(node.Error)})
	}
}
