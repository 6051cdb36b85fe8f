package distro

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"pgregory.net/rapid"

	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/tomledit/configgen"
	"shoal.dev/services/runtime-rollout/internal/verdict"
	"shoal.dev/shared/api/v1alpha1"
)

// The flag -rapid.seed still overrides this.
func init() { _ = flag.Set("rapid.seed", "1") }

// editor plans edits of one config file.
type editor struct {
	dir  string
	root *host.Root
}

func newEditor(t testing.TB) editor {
	dir := t.TempDir()
	root, err := host.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = root.Close() })
	return editor{dir, root}
}

// edit returns the config once a rollout has the given handlers.
func (e editor) edit(release, text, rollout string, handlers ...v1alpha1.Handler) (string, error) {
	if err := os.WriteFile(e.dir+"/config.toml", []byte(text), 0o600); err != nil {
		return "", err
	}
	node := Node{home: e.root.Home(), distribution: containerd{site{e.root, version.MustParseGeneric(release), "/config.toml"}}}
	plan, err := node.Plan(Wish{Rollout: rollout, Bundle: "/opt/shoal/" + rollout + "/r1", Handlers: handlers, Known: []string{rollout}})
	if edited, found := plan.Edits["/config.toml"]; found {
		return string(edited), err
	}
	return text, err
}

func withOption(name, key, value string) v1alpha1.Handler {
	options, _ := json.Marshal(map[string]any{key: value, key + ".": map[string]any{key: []string{value}}})
	return v1alpha1.Handler{Name: name, Shim: "containerd-shim-x-v2", Options: &runtime.RawExtension{Raw: options}}
}

func optionsOf(t require.TestingT, text, handler string) tomledit.Table {
	document, err := tomledit.Parse(text)
	require.NoError(t, err)
	return tomledit.Get(handlersIn(document), handler, "options")
}

func TestContainerd1IsGivenTheShimAsItsType(t *testing.T) {
	for release, kind := range map[string]string{"1.6.20": "/opt/shoal/a/r1/containerd-shim-x-v2", "2.0.0": "io.containerd.x.v2"} {
		text, err := newEditor(t).edit(release, "version = 2\n", "a", withOption("a", "key", "value"))
		require.NoError(t, err)
		require.Contains(t, text, "runtime_type = '"+kind+"'")
	}
}

func TestRolloutsComeAndGoInAnyOrder(t *testing.T) {
	e := newEditor(t)
	rapid.Check(t, func(t *rapid.T) {
		sample := configgen.Config().Draw(t, "config")
		text, installed := sample.Text, map[string]string{}
		steps := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a-b", "c"}), 40, 40).Draw(t, "steps")
		for i, rollout := range append(steps, "a", "a-b", "c") {
			var handlers []v1alpha1.Handler
			if delete(installed, rollout); i < len(steps) && rapid.Bool().Draw(t, "install") {
				installed[rollout] = rapid.String().Draw(t, "value")
				handlers = append(handlers, withOption(rollout, "key", installed[rollout]))
			}
			var err error
			text, err = e.edit(sample.Containerd, text, rollout, handlers...)
			require.NoError(t, err)
			for name, value := range installed {
				require.Equal(t, value, optionsOf(t, text, name)["key"])
			}
			if len(installed) == 0 {
				require.Equal(t, sample.Text, text)
			}
		}
	})
}

// A write is atomic, so an interrupted agent leaves the old text, or the new one for the guard to keep or undo.
func TestTwentyCyclesOfEdits(t *testing.T) {
	e := newEditor(t)
	rapid.Check(t, func(t *rapid.T) {
		sample := configgen.Config().Draw(t, "config")
		text := sample.Text
		edit := func(handlers ...v1alpha1.Handler) {
			var err error
			text, err = e.edit(sample.Containerd, text, "a", handlers...)
			require.NoError(t, err)
			require.NoError(t, tomledit.CheckEdit(sample.Text, text, slices.Concat(tablesOf("a"), tablesOf("runc"), []tomledit.Path{{"version"}})))
		}
		for range 20 {
			switch rapid.SampledFrom([]string{"none", "install", "uninstall"}).Draw(t, "an interrupted edit that stayed") {
			case "install":
				edit(withOption("a", "key", "interrupted"))
			case "uninstall":
				edit()
			}
			edit(withOption("a", "key", "value"))
			require.Equal(t, "value", optionsOf(t, text, "a")["key"])
			edit()
			require.Equal(t, sample.Text, text)
		}
	})
}

func FuzzEdit(f *testing.F) {
	for _, config := range []string{"", "version = 2", "\ufeff# x\r\n", "version = 2\nx = '''\n# BEGIN shoal a\n# END shoal a\n'''\n", "version = 2\n[[a]]\nb = nan # c"} {
		f.Add(config, "key", "a\n[b]\"'''\\\x1b", false)
		f.Add(config, "", "# END shoal a", true)
	}
	e := newEditor(f)
	f.Fuzz(func(t *testing.T, config, key, value string, old bool) {
		release := map[bool]string{true: "1.7.0", false: "2.4.0"}[old]
		installed, err := e.edit(release, config, "a", withOption("a", key, value))
		if err != nil {
			require.NotEqual(t, "NodeError", verdict.Report(err).Reason, "a refusal names its cause: %v", err)
			return
		}
		if strings.Contains(config, "shoal") || strings.Contains(config, "imports") {
			return // Not the admin's text alone, or not the file that is edited.
		}
		if utf8.ValidString(key+" "+value) && !strings.Contains(value, bundleVariable) {
			require.Equal(t, value, optionsOf(t, installed, "a")[key])
		}
		again, err := e.edit(release, installed, "a", withOption("a", key, value))
		require.NoError(t, err)
		require.Equal(t, installed, again)
		removed, err := e.edit(release, installed, "a")
		require.NoError(t, err)
		require.Equal(t, config, removed)
	})
}

func TestLaterEditsByOthers(t *testing.T) {
	const nvidia = "[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.nvidia]\nruntime_type = 'x.y'\n"
	e, handler := newEditor(t), withOption("a", "key", "value")
	install := func(text string) string {
		text, err := e.edit("1.7.0", text, "a", handler)
		require.NoError(t, err)
		return text
	}
	uninstall := func(text string) string {
		text, err := e.edit("1.7.0", text, "a")
		require.NoError(t, err)
		return text
	}
	t.Run("a section below the block stays, on a line of its own", func(t *testing.T) {
		edited := install("version = 2") + "[debug]\n"
		assert.Equal(t, edited, install(edited))
		assert.Equal(t, "version = 2\n[debug]\n", uninstall(edited))
	})
	t.Run("the version and runc stay for a handler that relies on them", func(t *testing.T) {
		left := uninstall(install("") + nvidia)
		assert.Regexp(t, `(?s)version = 2.*runtimes\.runc.*nvidia`, left)
		assert.NotContains(t, left, "runtimes.a]")
	})
	t.Run("a section inside the block is not thrown away", func(t *testing.T) {
		_, err := e.edit("1.7.0", strings.Replace(install("version = 2\n"), "# END shoal a", "[debug]\nlevel = 'info'\n# END shoal a", 1), "a")
		assert.Equal(t, "ConfigNotEditable", verdict.Report(err).Reason)
	})
	t.Run("an admin's handler that uses the rollout's files is not taken for the rollout's", func(t *testing.T) {
		_, err := e.edit("1.7.0", install("version = 2\n")+nvidia+"runtime_path = '/opt/shoal/a/r1/shim'\n", "a", handler)
		assert.ErrorContains(t, err, "handler nvidia is not the rollout's")
	})
	t.Run("a tool that rewrites the file drops the marks", func(t *testing.T) {
		original := "version = 2\n" + nvidia
		document, err := tomledit.Parse(install(original))
		require.NoError(t, err)
		rewritten, err := toml.Marshal(document)
		require.NoError(t, err)
		assert.Equal(t, 1, strings.Count(install(string(rewritten)), "runtime_path"))
		assert.NoError(t, tomledit.CheckEdit(original, uninstall(string(rewritten)), nil))
	})
}

// TestRealContainerdReadsTheEdit asks each binary that $SHOAL_CONTAINERD lists, as PATH lists folders.
func TestRealContainerdReadsTheEdit(t *testing.T) {
	binaries := filepath.SplitList(os.Getenv("SHOAL_CONTAINERD"))
	if len(binaries) == 0 {
		t.Skip("SHOAL_CONTAINERD is not set")
	}
	e := newEditor(t)
	for _, binary := range binaries {
		banner, err := exec.CommandContext(t.Context(), binary, "--version").Output()
		require.NoError(t, err)
		release := version.MustParseGeneric(strings.Fields(string(banner))[2])
		awkward := []string{"plain", "a[0]", "a.b c", "it's \"x\" \\", "two\nlines\t\x1b\x7f", "größe #=,}"}
		stock, err := exec.CommandContext(t.Context(), binary, "config", "default").Output()
		require.NoError(t, err)
		// The default imports would lead the binary to this machine's own files.
		configs := []string{regexp.MustCompile(`(?m)^imports = .*`).ReplaceAllString(string(stock), ""), "disabled_plugins = []\n"}
		if release.Major() > 1 {
			configs = append(configs, "version = 2\n[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n")
		}
		for seed := range 60 {
			if sample := configgen.Config().Example(seed); version.MustParseGeneric(sample.Containerd).Major() == release.Major() {
				configs = append(configs, sample.Text)
			}
		}
		for seed, config := range configs {
			key, value := awkward[seed%3], awkward[seed%len(awkward)]
			text, err := e.edit(release.String(), config, "a", withOption("a", key, value))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(e.dir+"/config.toml", []byte(text), 0o600))
			dump, err := exec.CommandContext(t.Context(), binary, "-c", e.dir+"/config.toml", "config", "dump").Output()
			require.NoError(t, err, "%s on:\n%s", binary, text)
			assert.Contains(t, string(dump), "/opt/shoal/a/r1/containerd-shim-x-v2")
			assert.Contains(t, string(dump), "runtimes.runc]")
			// containerd 1.x prints control characters in a form that is not TOML.
			if !slices.Contains([]byte(value), 0x1b) {
				assert.Equal(t, optionsOf(t, text, "a"), optionsOf(t, string(dump), "a"), binary)
			}
		}
	}
}
