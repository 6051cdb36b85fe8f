package tidy

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/tools/workspace"
)

func TestLaggingComparesVersionsNotText(t *testing.T) {
	w := &workspace.Workspace{Root: t.TempDir(), Modules: []string{"a", "b"}}
	require.NoError(t, os.CopyFS(w.Root, fstest.MapFS{
		"a/go.mod": {Data: []byte("module a\nrequire example.com/x v0.9.0\nrequire shoal.dev/c v0.0.0\n")},
		"b/go.mod": {Data: []byte("module b\nrequire example.com/x v0.10.0\nrequire shoal.dev/c v0.0.1\n")},
	}))
	lagging, err := Lagging(w, w.Modules)
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"a": {"example.com/x@v0.10.0"}}, lagging)
}
