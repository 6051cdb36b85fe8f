package check

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/tools/workspace"
)

func TestOnlyToolsImportServices(t *testing.T) {
	w := &workspace.Workspace{Root: t.TempDir()}
	importer := &fstest.MapFile{Data: []byte("module m\nrequire shoal.dev/services/nova v0.0.0\n")}
	require.NoError(t, os.CopyFS(w.Root, fstest.MapFS{"services/metrics/go.mod": importer, "shared/kit/go.mod": importer, "tools/bench/go.mod": importer}))

	assert.NoError(t, Imports(w, []string{"tools/bench"}))
	assert.ErrorContains(t, Imports(w, []string{"services/metrics"}), "services/metrics imports the service shoal.dev/services/nova")
	assert.Error(t, Imports(w, []string{"shared/kit"}))
}

func TestEachCRDHasOneChart(t *testing.T) {
	owner := func(name, annotation string) workspace.Chart {
		return workspace.Chart{Name: name, Annotations: map[string]string{annotation: "as.x"}}
	}
	first, second := owner("first", workspace.CRDsAnnotation), owner("second", workspace.OpenShiftCRDsAnnotation)

	assert.NoError(t, CRDOwners([]workspace.Chart{first}, []string{"as.x"}))
	assert.ErrorContains(t, CRDOwners([]workspace.Chart{first}, []string{"bs.x"}), "bs.x")
	assert.ErrorContains(t, CRDOwners([]workspace.Chart{first, second}, nil), "[first second]")
}
