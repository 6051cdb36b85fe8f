package rollout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
)

func TestRestoring(t *testing.T) {
	handlers := []v1alpha1.Handler{{Name: "runsc", Shim: "shim"}}
	spec := &v1alpha1.RuntimeRolloutSpec{
		Runtime: v1alpha1.Runtime{
			Payload:  &v1alpha1.Payload{Image: "new", Path: "/new", PullSecrets: []corev1.LocalObjectReference{{Name: "login"}}},
			Handlers: handlers, Host: v1alpha1.Host{RequireKVM: true},
		},
		RuntimeClasses: []v1alpha1.RuntimeClass{{Name: "gvisor", Handler: "runsc"}},
	}

	patch, err := restoring(spec, &v1alpha1.Runtime{Payload: &v1alpha1.Payload{Image: "old"}, Handlers: handlers})
	require.NoError(t, err)
	assert.JSONEq(t, `{"payload": {"image": "old", "path": null}, "host": null}`, string(patch), "added fields go, and pull secrets stay")

	_, err = restoring(spec, &v1alpha1.Runtime{Handlers: []v1alpha1.Handler{{Name: "other"}}})
	assert.ErrorContains(t, err, "lacks the handler runsc, which the class gvisor uses")
}
