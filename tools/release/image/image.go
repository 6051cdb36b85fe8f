// Package image builds Shoal's container images with no daemon and no base image. The same source gives the same digest.
package image

import (
	"bytes"
	"context"
	"encoding/pem"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/release/program"
	"shoal.dev/tools/workspace"
)

// nonRoot is numeric, because the kubelet can't check runAsNonRoot against a name.
const nonRoot = "65532:65532"

// Recipe says what goes into an image.
type Recipe struct {
	Name       string
	Programs   []program.Program
	Entrypoint []string
	// Files are the same on every platform.
	Files archive.Files
}

// Recipes lists the images of a release: one for each command of each service, and the gVisor payload.
func Recipes(w *workspace.Workspace) []Recipe {
	var recipes []Recipe
	roots := rootCertificates()
	for _, folder := range w.ServiceCommands() {
		name := path.Base(folder)
		recipes = append(recipes, Recipe{
			Name:       name,
			Programs:   []program.Program{program.Command(w, folder)},
			Entrypoint: []string{"/" + name},
			Files:      roots,
		})
	}
	pinned := workspace.Command{Dir: w.Path("tools", "pinned", "gvisor"), Env: workspace.Standalone}
	return append(recipes, Recipe{Name: "gvisor", Programs: []program.Program{
		{Path: "bundle/runsc", Package: "gvisor.dev/gvisor/runsc", Go: pinned},
		{Path: "bundle/containerd-shim-runsc-v1", Package: "gvisor.dev/gvisor/shim", Go: pinned},
	}})
}

// rootCertificates is Mozilla's trust store, less the roots that it trusts only on terms that PEM can't express.
func rootCertificates() archive.Files {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return archive.Files{"etc/ssl/certs/ca-certificates.crt": {Data: text}}
}

// BuildIndex builds the image for each platform.
func (r Recipe) BuildIndex(ctx context.Context, version string, platforms []program.Platform) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		img, err := r.Build(ctx, version, platform)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        img,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: platform.OS, Architecture: platform.Arch}},
		})
	}
	return index, nil
}

// Build builds the image for one platform.
func (r Recipe) Build(ctx context.Context, version string, platform program.Platform) (v1.Image, error) {
	files := archive.Files{}
	files.Add("", r.Files)
	for _, p := range r.Programs {
		built, err := p.Build(ctx, version, platform)
		if err != nil {
			return nil, err
		}
		files.Add("", built)
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       nonRoot,
			Entrypoint: r.Entrypoint,
			Labels: map[string]string{
				"org.opencontainers.image.title":    r.Name,
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return Append(base, files)
}

// Append adds the files to an OCI image as one layer.
func Append(base v1.Image, files archive.Files) (v1.Image, error) {
	compressed, err := files.TarGz()
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(compressed)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
