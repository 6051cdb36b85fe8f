package kindcluster

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/release/dist"
	"shoal.dev/tools/release/image"
	"shoal.dev/tools/release/program"
	"shoal.dev/tools/workspace"
)

const (
	// Namespace holds the controllers, and NodeNamespace the node pods.
	Namespace     = "shoal-system"
	NodeNamespace = "shoal-nodes"

	// registry is a name that resolves nowhere: images are loaded onto the nodes, never pulled.
	registry = "shoal.test"
	version  = "0.0.0-e2e"
)

// Platform is that of the nodes. No other is built.
var Platform = program.Platform{OS: "linux", Arch: runtime.GOARCH}

// Install loads the images of a service, and installs its chart until t ends. args go to Helm.
func (c *Cluster) Install(t testing.TB, service string, args ...string) {
	t.Helper()
	for _, command := range c.Workspace.ServiceCommands() {
		if strings.HasPrefix(command, "services/"+service+"/") {
			c.loadOnce(t, path.Base(command), func() v1.Image { return c.build(t, c.recipe(t, path.Base(command))) })
		}
	}
	chart, found := c.Workspace.Chart(service)
	require.True(t, found, "charts/ has no %s", service)
	release, err := dist.New(c.Workspace, version, registry)
	require.NoError(t, err)
	files, err := release.Chart(chart)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, files.Write(dir))

	c.Cleanup(t, func() { c.Helm(t, "uninstall", service, "--wait", "--ignore-not-found") })
	// The CRDs that an earlier test's release left are taken over.
	c.Helm(t, append([]string{"upgrade", "--install", service, filepath.Join(dir, release.ChartPath(service)),
		"--create-namespace", "--take-ownership", "--wait"}, args...)...)
}

// GVisorImage loads the gVisor payload, and returns its reference. Each tag is a bundle of different content.
func (c *Cluster) GVisorImage(t testing.TB, tag string) string {
	t.Helper()
	return c.loadOnce(t, "gvisor-"+tag, func() v1.Image {
		recipe := c.recipe(t, "gvisor")
		if recipe.Files = GVisorOverride(t); len(recipe.Files) > 0 {
			recipe.Programs = nil
		}
		recipe.Files["bundle/VERSION"] = archive.File{Data: []byte(tag)}
		return c.build(t, recipe)
	})
}

// GVisorOverride returns the bundle in E2E_GVISOR_DIR, for hosts where stock gVisor doesn't run. It is empty elsewhere.
func GVisorOverride(t testing.TB) archive.Files {
	t.Helper()
	files := archive.Files{}
	if gVisorDir == "" {
		return files
	}
	for _, file := range []string{"runsc", "containerd-shim-runsc-v1"} {
		data, err := os.ReadFile(filepath.Join(gVisorDir, file))
		require.NoError(t, err, "E2E_GVISOR_DIR")
		files["bundle/"+file] = archive.File{Data: data, Executable: true}
	}
	return files
}

// BusyboxImage loads busybox, and returns its reference.
func (c *Cluster) BusyboxImage(t testing.TB) string {
	t.Helper()
	return c.ScriptImage(t, "busybox", archive.Files{})
}

// ScriptImage loads busybox with further files, and returns its reference. A name stands for one set of files.
func (c *Cluster) ScriptImage(t testing.TB, name string, files archive.Files) string {
	t.Helper()
	return c.loadOnce(t, name, func() v1.Image {
		docker := func(args ...string) error {
			_, err := workspace.Command{}.Run(t.Context(), "docker", append(args, busyboxImage)...)
			return err
		}
		if docker("image", "inspect") != nil {
			require.NoError(t, docker("pull"))
		}
		saved := filepath.Join(t.TempDir(), "busybox.tar")
		require.NoError(t, docker("save", "--output="+saved))
		base, err := tarball.ImageFromPath(saved, nil)
		require.NoError(t, err)
		img, err := image.Append(base, files)
		require.NoError(t, err)
		return img
	})
}

func (c *Cluster) recipe(t testing.TB, name string) image.Recipe {
	recipes := image.Recipes(c.Workspace)
	i := slices.IndexFunc(recipes, func(recipe image.Recipe) bool { return recipe.Name == name })
	require.GreaterOrEqual(t, i, 0, "Shoal has no image %s", name)
	return recipes[i]
}

func (c *Cluster) build(t testing.TB, recipe image.Recipe) v1.Image {
	img, err := recipe.Build(t.Context(), version, Platform)
	require.NoError(t, err)
	return img
}

// loadOnce puts an image on the workers, where all pods run.
func (c *Cluster) loadOnce(t testing.TB, repository string, build func() v1.Image) string {
	tag, err := name.NewTag(registry + "/" + repository + ":" + version)
	require.NoError(t, err)
	if !c.loaded[repository] {
		var file bytes.Buffer
		require.NoError(t, tarball.Write(tag, build(), &file))
		for _, node := range c.Workers {
			require.NoError(t, nodeutils.LoadImageArchive(node.container, bytes.NewReader(file.Bytes())))
		}
		c.loaded[repository] = true
	}
	return tag.String()
}
