package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	const clean = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	want, err := Parse(clean)
	require.NoError(t, err)
	require.Len(t, want, 1)
	for _, variant := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n# nothing\n---\n" + clean + "---\n"} {
		got, err := Parse(variant)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err = Parse(clean + "---\n" + clean + "kind: Secret\n")
	assert.ErrorContains(t, err, "document 2")
}

func TestAUsersFilesAreNotCleared(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, nil, 0o600))
	_, err := Start(t.Context(), Options{Dir: filepath.Dir(kubeconfig)})
	assert.ErrorContains(t, err, "choose another folder")
	assert.FileExists(t, kubeconfig)
}
