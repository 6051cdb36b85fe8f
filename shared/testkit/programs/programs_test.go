package programs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"
)

func TestBadInputIsNamed(t *testing.T) {
	_, err := Path(t.Context(), "hlem")
	assert.ErrorContains(t, err, "helm")
	t.Setenv(SourceVariable, "apt")
	_, err = Path(t.Context(), "helm")
	assert.ErrorContains(t, err, SourceVariable)
}

func TestInstallsOnceAndRetriesAFailure(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	_, err := cached("tool", "test", func(dir string) error {
		return errors.Join(os.MkdirAll(filepath.Join(dir, "half"), 0o700), errors.New("cut off"))
	})
	require.ErrorContains(t, err, "cut off")

	var installs atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := cached("tool", "test", func(dir string) error { installs.Add(1); return os.Mkdir(dir, 0o700) })
			assert.NoError(t, err)
			assert.NoDirExists(t, filepath.Join(dir, "half"))
		})
	}
	callers.Wait()
	assert.EqualValues(t, 1, installs.Load())
}

func TestEveryProgramIsPinned(t *testing.T) {
	for name, program := range catalog {
		pins, err := os.ReadFile(filepath.Join("../../../tools/pinned", program.module, "go.mod"))
		require.NoError(t, err)
		file, err := modfile.Parse("go.mod", pins, nil)
		require.NoError(t, err)
		if program.module == kubernetesModule {
			assert.Regexp(t, `gitVersion=v1\.\d+\.\d+ `, versionStamp(file))
		} else {
			assert.True(t, slices.ContainsFunc(file.Tool, func(tool *modfile.Tool) bool { return filepath.Base(tool.Path) == name }), name)
		}
	}
}
