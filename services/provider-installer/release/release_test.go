package release_test

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
)

func TestNewest(t *testing.T) {
	assert.Equal(t, []string{"v1.10.0", "1.9.1", "v2.0.0-rc.10", "v2.0.0-rc.9"},
		release.Newest([]string{"v2.0.0-rc.9", "latest", "1.9.1", "v1.11", "v2.0.0-rc.10", "api/v3.0.0", "v1.10.0"}))
}

func TestContract(t *testing.T) {
	const metadata = "\uFEFFreleaseSeries:\r\n- {major: 0, minor: 9, contract: v1alpha4}\r\n- {major: 1, minor: 11, contract: v1beta2}\r\n"
	contract, err := (&release.Release{Version: "v1.11.3-rc.0", Metadata: []byte(metadata)}).Contract()
	require.NoError(t, err)
	assert.Equal(t, "v1beta2", contract)
	for version, want := range map[string]string{"v0.9.0": "only v1beta1 and v1beta2", "v1.12.0": "no entry for v1.12.0"} {
		_, err := (&release.Release{Version: version, Metadata: []byte(metadata)}).Contract()
		assert.ErrorContains(t, err, want)
	}
}

func TestConfigMapRoundTrip(t *testing.T) {
	original := &release.Release{Version: "v1.0.0+Build.1", Metadata: []byte("m"), Components: []byte("c")}
	configMap, err := original.Preload(&providers.ControlPlaneProvider{ObjectMeta: metav1.ObjectMeta{Name: "kubeadm"}})
	require.NoError(t, err)
	assert.Equal(t, "control-plane-kubeadm-v1.0.0-build.1", configMap.Name)
	read, err := release.FromConfigMap(configMap, release.VersionOf(configMap))
	require.NoError(t, err)
	assert.Equal(t, original, read)

	read, err = release.FromConfigMap(&corev1.ConfigMap{Data: map[string]string{"metadata": "m", "components": "c"}}, original.Version)
	require.NoError(t, err)
	assert.Equal(t, original, read)
}

func TestConfigMapLimits(t *testing.T) {
	bomb, err := (&release.Release{Metadata: []byte("m"), Components: make([]byte, release.MaxBytes+1)}).ConfigMap(metav1.ObjectMeta{})
	require.NoError(t, err)
	_, err = release.FromConfigMap(bomb, "")
	assert.ErrorIs(t, err, release.ErrTooLarge)

	bomb.Annotations = nil
	_, err = release.FromConfigMap(bomb, "")
	assert.ErrorContains(t, err, "set the annotation provider.cluster.x-k8s.io/compressed")

	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	_, err = (&release.Release{Components: noise}).ConfigMap(metav1.ObjectMeta{})
	assert.ErrorContains(t, err, "above 1 MiB")
}
