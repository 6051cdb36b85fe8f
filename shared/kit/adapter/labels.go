package adapter

import "k8s.io/apimachinery/pkg/labels"

// NodesMatching names the nodes whose labels match, in order.
func (r *Rollouts) NodesMatching(selector labels.Selector) []string {
	var names []string
	for _, view := range r.nodes.List() {
		if selector.Matches(view.labels) {
			names = append(names, view.name)
		}
	}
	return names
}
