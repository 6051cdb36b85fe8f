package dist

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/tools/workspace"
)

func release(t *testing.T) *Release {
	root := t.TempDir()
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"go.work":                           file("go 1.26.0\nuse ./services/nova\n"),
		"services/nova/cmd/nova/main.go":    file(""),
		"services/nova/examples/x.yaml":     file("image: ghcr.io/shoal-dev/gvisor:0.1.0 # ours\n"),
		"charts/common/Chart.yaml":          file("{name: common, type: library, version: 0.1.0}"),
		"charts/nova/Chart.yaml":            file("{name: nova, version: 0.1.0, dependencies: [{name: common, version: 0.1.0, repository: 'file://../common'}]}"),
		"charts/nova/charts/common-0.0.tgz": file("stale"),
		"charts/nova/values.yaml": file(`
global: {imageRegistry: ghcr.io/shoal-dev}
image: {tag: ""}
images: {api: "quay.io/x/api:1", scheduler: "quay.io/x/api:1"}
payload: {hookImage: "quay.io/x/hook:2", docs: "example.com/not/one:3"}`),
	}))
	w, err := workspace.Open(root)
	require.NoError(t, err)
	r, err := New(w, "v1.2.3-rc.1", "registry.example.com/shoal/")
	require.NoError(t, err)
	return r
}

func TestOneVersionAndRegistryThroughout(t *testing.T) {
	r := release(t)
	chart, _ := r.workspace.Chart("nova")
	files, err := r.chartFiles(chart)
	require.NoError(t, err)
	require.Len(t, files, 3)
	assert.YAMLEq(t, "{name: nova, version: 1.2.3-rc.1, appVersion: 1.2.3-rc.1, dependencies: [{name: common, version: 1.2.3-rc.1}]}",
		string(files["nova/Chart.yaml"].Data))
	assert.Contains(t, string(files["nova/charts/common/Chart.yaml"].Data), "version: 1.2.3-rc.1")
	assert.Contains(t, string(files["nova/values.yaml"].Data), "{imageRegistry: registry.example.com/shoal}")

	files, err = r.Examples()
	require.NoError(t, err)
	assert.Equal(t, "image: registry.example.com/shoal/gvisor:1.2.3-rc.1 # ours\n", string(files["examples/nova/x.yaml"].Data))
}

func TestImageLists(t *testing.T) {
	files, err := release(t).ImageLists()
	require.NoError(t, err)
	const thirdParty = "quay.io/x/api:1\nquay.io/x/hook:2\n"
	assert.Equal(t, thirdParty, string(files["images-third-party.txt"].Data))
	assert.Equal(t, thirdParty+"registry.example.com/shoal/gvisor:1.2.3-rc.1\nregistry.example.com/shoal/nova:1.2.3-rc.1\n",
		string(files["images.txt"].Data))
}

func TestRefusesWhatCannotNameAnImage(t *testing.T) {
	for _, version := range []string{"", "latest", "1.2", "1.2.3+build"} {
		_, err := New(nil, version, "")
		assert.ErrorContains(t, err, "must be like 1.2.3", version)
	}
	for _, registry := range []string{"myname", "https://registry.example.com", "registry.example.com/Shoal"} {
		_, err := New(nil, "1.2.3", registry)
		assert.ErrorContains(t, err, "give a host", registry)
	}
}
