package generate

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"shoal.dev/tools/workspace"
)

func TestTemplateKeepsDescriptionsAsText(t *testing.T) {
	definition := crd{Spec: map[string]any{"description": `Such as {{ .Name }}, "{{{" or {{- end }}.`}}
	text, err := source{condition: ".install"}.template(definition)
	require.NoError(t, err)
	render := func(install bool) (rendered crd) {
		var out bytes.Buffer
		require.NoError(t, template.Must(template.New("").Parse(string(text))).Execute(&out, map[string]bool{"install": install}))
		require.NoError(t, yaml.Unmarshal(out.Bytes(), &rendered))
		return rendered
	}
	assert.Equal(t, definition.Spec, render(true).Spec)
	assert.Equal(t, "keep", render(true).Metadata.Annotations["helm.sh/resource-policy"])
	assert.Zero(t, render(false))
}

func TestOpenShiftCRDIsTheDefaultVariant(t *testing.T) {
	variant := func(set string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("metadata: {name: images.x, annotations: {release.openshift.io/feature-set: " + set + "}}\nspec: {set: " + set + "}")}
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"config/v1/zz_generated.crd-manifests/images-CustomNoUpgrade.crd.yaml": variant("CustomNoUpgrade"),
		"config/v1/zz_generated.crd-manifests/images-Default.crd.yaml":         variant("Default"),
	}))
	definition, err := openShiftCRD(dir, "images.x")
	require.NoError(t, err)
	assert.Equal(t, "Default", definition.Spec["set"])

	_, err = openShiftCRD(dir, "images.y")
	assert.ErrorContains(t, err, "no such CRD")
}

func TestTemplatesOfDroppedCRDsAreRemoved(t *testing.T) {
	chart := workspace.Chart{Dir: t.TempDir()}
	require.NoError(t, os.CopyFS(chart.Dir, fstest.MapFS{"templates/crds/old.x.yaml": {Data: []byte("old")}}))
	wanted, err := crdTemplates(t.Context(), nil, []workspace.Chart{chart}, nil)
	require.NoError(t, err)

	changed, err := wanted.write()
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(chart.Dir, "templates/crds/old.x.yaml")}, changed)
	assert.NoFileExists(t, changed[0])

	changed, err = wanted.write()
	require.NoError(t, err)
	assert.Empty(t, changed)
}
