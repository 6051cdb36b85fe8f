package rollout

import (
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

var livePods = fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")

// sandbox is a live pod under a RuntimeClass.
type sandbox struct {
	name, node, class string
	// handlers are those that the pod's node selector asks for. Admission copied the class's
	// selector there, so they hold also if the class has changed or gone since.
	handlers []string
}

func (c *controller) sandboxOf(pod *corev1.Pod) (sandbox, bool) {
	if pod.Spec.RuntimeClassName == nil || pod.Namespace == c.settings.Namespace && pod.Labels[v1alpha1.RolloutLabel] != "" {
		return sandbox{}, false
	}
	s := sandbox{name: kit.KeyOf(pod).String(), node: pod.Spec.NodeName, class: *pod.Spec.RuntimeClassName}
	for key := range pod.Spec.NodeSelector {
		if handler, ours := strings.CutPrefix(key, v1alpha1.HandlerLabelPrefix); ours {
			s.handlers = append(s.handlers, handler)
		}
	}
	return s, true
}

// sandboxesByNode builds its index only if a plan asks, which a settled one doesn't.
func (c *controller) sandboxesByNode() func(node string) []plan.Sandbox {
	index := sync.OnceValue(func() map[string][]plan.Sandbox {
		byNode := map[string][]plan.Sandbox{}
		for _, s := range c.sandboxes.List() {
			handlers := s.handlers
			if class, exists := c.classes.Get("", s.class); exists && len(handlers) == 0 {
				handlers = []string{class.Handler}
			}
			for _, handler := range handlers {
				byNode[s.node] = append(byNode[s.node], plan.Sandbox{Name: s.name, Handler: handler})
			}
		}
		return byNode
	})
	return func(node string) []plan.Sandbox { return index()[node] }
}

// usersOf names the live pods of a class, but for those whose node has vanished.
func (c *controller) usersOf(class string) []string {
	var names []string
	for _, s := range c.sandboxes.List() {
		if s.class != class {
			continue
		}
		if _, nodeExists := c.nodes.Get("", s.node); nodeExists || s.node == "" {
			names = append(names, s.name)
		}
	}
	return names
}
