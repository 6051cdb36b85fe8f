package revision_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/runtime-rollout/internal/revision"
	"shoal.dev/shared/api/v1alpha1"
)

// A new field with a default, or a renamed one, would change this id, and an upgrade of Shoal would then reinstall every node.
func TestIDOutlivesReleases(t *testing.T) {
	text, err := os.ReadFile("testdata/runtime.yaml")
	require.NoError(t, err)
	var runtime v1alpha1.Runtime
	require.NoError(t, yaml.UnmarshalStrict(text, &runtime))
	assert.Equal(t, "b59dc51325", revision.ID(&runtime))
}

func TestIDChangesOnlyWithWhatIsOnTheNode(t *testing.T) {
	base := v1alpha1.Runtime{Payload: &v1alpha1.Payload{Image: "a:1"}, Handlers: []v1alpha1.Handler{{Name: "x"}, {Name: "y"}}}
	for name, test := range map[string]struct {
		change func(*v1alpha1.Runtime)
		same   bool
	}{
		"a pull secret":           {func(r *v1alpha1.Runtime) { r.Payload.PullSecrets = []corev1.LocalObjectReference{{Name: "s"}} }, true},
		"the pull policy":         {func(r *v1alpha1.Runtime) { r.Payload.PullPolicy = corev1.PullAlways }, true},
		"the order of handlers":   {func(r *v1alpha1.Runtime) { r.Handlers[0], r.Handlers[1] = r.Handlers[1], r.Handlers[0] }, true},
		"the image":               {func(r *v1alpha1.Runtime) { r.Payload.Image = "a:2" }, false},
		"a handler's config file": {func(r *v1alpha1.Runtime) { r.Handlers[0].Config = "debug = true" }, false},
	} {
		changed := base.DeepCopy()
		test.change(changed)
		assert.Equal(t, test.same, revision.ID(changed) == revision.ID(&base), name)
	}
}
