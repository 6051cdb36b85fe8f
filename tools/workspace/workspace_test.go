package workspace_test

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/tools/workspace"
)

func TestLooksForEverything(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"go.work":                            {Data: []byte("go 1.26.0\nuse (\n./services/nova\n./tools/demo\n)\n")},
		"services/nova/cmd/nova/main.go":     {},
		"services/nova/cmd/nova-job/main.go": {},
		"tools/demo/cmd/demo/main.go":        {},
		"charts/nova/Chart.yaml":             {Data: []byte("name: nova\nannotations:\n  shoal.dev/crds: |\n    a.x, b.x\n    c.x,\n")},
		"charts/shoal/Chart.yaml":            {Data: []byte("name: shoal")},
	}))
	w, err := workspace.Open(root)
	require.NoError(t, err)
	assert.Equal(t, []string{"services/nova/cmd/nova", "services/nova/cmd/nova-job"}, w.ServiceCommands())
	assert.Equal(t, []string{"a.x", "b.x", "c.x"}, w.Charts[0].List(workspace.CRDsAnnotation))

	modules, charts, err := w.Select([]string{"./services/nova/", "charts/shoal"})
	require.NoError(t, err)
	assert.Equal(t, []string{"services/nova"}, modules)
	assert.Equal(t, w.Charts, charts)

	_, _, err = w.Select([]string{"nova"})
	assert.ErrorContains(t, err, "nova is neither a module")
}
