package image

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/tools/release/program"
	"shoal.dev/tools/workspace"
)

// build makes the image of a command that prints its version, from a new checkout.
func build(t *testing.T) v1.Image {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"LICENSE":           {Data: []byte("terms")},
		"go.work":           {Data: []byte("go 1.26.0\nuse ./services/hello\nuse ./shared/kit\n")},
		"shared/kit/go.mod": {Data: []byte("module shoal.dev/shared/kit\ngo 1.26.0\n")},
		"shared/kit/kit.go": {Data: []byte("package kit\nvar Version string\n")},

		"services/hello/go.mod":            {Data: []byte("module shoal.dev/services/hello\ngo 1.26.0\n")},
		"services/hello/cmd/hello/main.go": {Data: []byte(`package main; import "shoal.dev/shared/kit"; func main() { print(kit.Version) }`)},
	}))
	t.Setenv("GOWORK", filepath.Join(root, "go.work"))
	w, err := workspace.Open(root)
	require.NoError(t, err)
	img, err := Recipes(w)[0].Build(t.Context(), "1.2.3", program.Platform{OS: runtime.GOOS, Arch: runtime.GOARCH})
	require.NoError(t, err)
	return img
}

func TestImageOfACommand(t *testing.T) {
	img := build(t)
	config, err := img.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, "65532:65532", config.Config.User)
	assert.Equal(t, []string{"/hello"}, config.Config.Entrypoint)

	files := map[string][]byte{}
	content, err := io.ReadAll(mutate.Extract(img))
	require.NoError(t, err)
	reader := tar.NewReader(bytes.NewReader(content))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		files[header.Name], _ = io.ReadAll(reader)
	}
	assert.Equal(t, "terms", string(files["licenses/shoal.dev/LICENSE"]))
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]))

	binary := filepath.Join(t.TempDir(), "hello")
	require.NoError(t, os.WriteFile(binary, files["hello"], 0o700))
	out, err := exec.CommandContext(t.Context(), binary).CombinedOutput()
	require.NoError(t, err)
	assert.Equal(t, "1.2.3", string(out))
}

func TestSameSourceGivesSameDigest(t *testing.T) {
	first, err := build(t).Digest()
	require.NoError(t, err)
	second, err := build(t).Digest()
	require.NoError(t, err)
	assert.Equal(t, first, second)
}
