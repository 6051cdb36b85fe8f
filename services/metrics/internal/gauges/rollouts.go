package gauges

import (
	"cmp"
	"slices"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

// Of each rollout.
const (
	maxFailedNodes = 10
	maxRevisions   = 10
)

var (
	rolloutNodes   = gauge("shoal_rollout_nodes", "Nodes by state: updated, pending, working, failed, skipped or removing.", "rollout", "state")
	selectedNodes  = gauge("shoal_rollout_selected_nodes", "Nodes that should have the runtime.", "rollout")
	availableNodes = gauge("shoal_rollout_available_nodes", "Nodes that accept sandboxes, at any revision.", "rollout")
	revisionNodes  = gauge("shoal_rollout_revision_nodes", "Nodes by the revision that they run, and its payload image.", "rollout", "revision", "image")
	failedNode     = gauge("shoal_rollout_node_failed", "Always 1, for each of a rollout's first failed nodes.", "rollout", "node", "reason")
	stalledSeconds = gauge("shoal_rollout_stalled_seconds", "How long the rollout has been stalled, or 0.", "rollout")
)

func (s snapshot) exportRollout(out scrape, object survey.Object) {
	name, status := object.Key.Name, object.Rollout
	for state, nodes := range map[string]int32{
		"updated": status.Nodes.Updated, "pending": status.Nodes.Pending, "working": status.Nodes.Working,
		"failed": status.Nodes.Failed, "skipped": status.Nodes.Skipped, "removing": status.Nodes.Removing,
	} {
		out.set(rolloutNodes, float64(nodes), name, state)
	}
	out.set(selectedNodes, float64(status.Nodes.Selected), name)
	out.set(availableNodes, float64(status.Nodes.Available), name)

	commonFirst := slices.SortedStableFunc(slices.Values(status.Revisions), func(a, b v1alpha1.RevisionCount) int { return cmp.Compare(b.Nodes, a.Nodes) })
	for _, revision := range first(distinct(commonFirst, func(r v1alpha1.RevisionCount) string { return r.Revision }), maxRevisions) {
		out.set(revisionNodes, float64(revision.Nodes), name, revision.Revision, revision.Image)
	}
	for _, node := range first(distinct(status.FailedNodes, func(n v1alpha1.NodeNote) string { return n.Name }), maxFailedNodes) {
		out.set(failedNode, 1, name, node.Name, node.Reason)
	}

	var stalled float64
	if object.Outcome().State == kit.StateStalled {
		stalled = max(s.now.Sub(object.Since()).Seconds(), 0)
	}
	out.set(stalledSeconds, stalled, name)
}

// distinct guards lists whose schema admits repeats, as one repeated series fails the whole scrape.
func distinct[T any](all []T, key func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}
