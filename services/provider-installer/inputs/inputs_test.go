package inputs

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/providers"
)

// oneSecret is a cluster with nothing else.
type oneSecret struct {
	Reader
	data map[string][]byte
}

func (o oneSecret) Secret(context.Context, string, string) (*corev1.Secret, error) {
	return &corev1.Secret{Data: o.data}, nil
}

func (oneSecret) Releases(context.Context, string, labels.Selector) ([]*metav1.PartialObjectMetadata, error) {
	return nil, nil
}

func TestValuesAreTakenAsTyped(t *testing.T) {
	core := &providers.CoreProvider{ObjectMeta: metav1.ObjectMeta{Name: providers.CoreName}}
	core.Spec.ConfigSecret = &providers.Reference{Name: "variables"}
	for saved, want := range map[string]string{
		"true\n": "true", "\ufefftrue\r\n": "true", "\xff\xfeo\x00n\x00": "on", "space \n": "space ", "two\nlines\n": "two\nlines\n", "\n": "",
	} {
		in, err := Gather(t.Context(), core, Settings{}, oneSecret{data: map[string][]byte{"V": []byte(saved)}}, nil)
		require.NoError(t, err)
		assert.Equal(t, want, in.Variables["V"], "%q", saved)
	}
}

func TestOnlyTheInstallerFillsInItsEnvironment(t *testing.T) {
	t.Setenv("HOST", "of.the.user")
	core := &providers.CoreProvider{ObjectMeta: metav1.ObjectMeta{Name: providers.CoreName}}
	settings, err := ParseSettings(&corev1.ConfigMap{Data: map[string]string{
		"settings.yaml": `providers: [{name: cluster-api, type: CoreProvider, url: "https://${HOST}/all.yaml"}]`,
	}})
	require.NoError(t, err)
	_, err = settings.Address(core)
	require.ErrorContains(t, err, "only the installer knows")

	settings.Getenv = func(string) string { return "example.com" }
	address, err := settings.Address(core)
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/all.yaml", address)
}
