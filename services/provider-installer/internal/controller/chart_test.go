package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
)

func chartDeclaresAndKeeps(t *testing.T, c *testkit.Cluster) {
	const key = "charted-control-plane-system/charted"
	testkit.Create(c, secret(c.Namespace, "charted", nil))
	c.Install("providers", "configSecret.name=charted", "configSecret.namespace="+c.Namespace,
		"controlPlane.charted.fetchConfig.selector.matchLabels.release=yes", "controlPlane.charted.deployment.replicas=2",
		"ipam.charted.namespace=default", "ipam.charted.fetchConfig.selector.matchLabels.release=none")
	assert.True(t, testkit.Exists[*corev1.Namespace](c, "charted-control-plane-system"))
	offer(c, "charted-control-plane-system", small{Name: "charted", Version: "v1.0.0"}.Release())
	spec := testkit.WaitReady[*providers.ControlPlaneProvider](c, key).Spec
	assert.Equal(t, []any{"v1.0.0", "charted", 2}, []any{spec.Version, spec.ConfigSecret.Name, *spec.Deployment.Replicas})

	c.Uninstall("providers")
	assert.Nil(t, testkit.Get[*providers.ControlPlaneProvider](c, key).DeletionTimestamp)
	assert.Nil(t, testkit.Get[*providers.IPAMProvider](c, "default/charted").DeletionTimestamp)
}
