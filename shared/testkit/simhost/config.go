package simhost

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
)

const (
	criPlugin     = "io.containerd.grpc.v1.cri"
	runtimePlugin = "io.containerd.cri.v1.runtime"
)

// errPlugin marks a fault that leaves containerd's process up, without its CRI service.
var errPlugin = errors.New("failed to load the CRI plugin")

type table = map[string]any

// runtimeConfig has the JSON names of containerd's verbose status.
type runtimeConfig struct {
	Default  string                   `toml:"default_runtime_name" json:"defaultRuntimeName"`
	Runtimes map[string]handlerConfig `toml:"runtimes" json:"runtimes"`
}

type handlerConfig struct {
	Type           string   `toml:"runtime_type" json:"runtimeType"`
	Path           string   `toml:"runtime_path" json:"runtimePath"`
	PodAnnotations []string `toml:"pod_annotations" json:"PodAnnotations"`
	Options        table    `toml:"options" json:"options"`
	NoHostDevices  bool     `toml:"privileged_without_host_devices" json:"privileged_without_host_devices"`
	BaseSpec       string   `toml:"base_runtime_spec" json:"baseRuntimeSpec"`
	Snapshotter    string   `toml:"snapshotter" json:"snapshotter"`
	ConfigPath     string   `toml:"runtime_config_path" json:"-"`
}

func (h *Host) loadContainerd(ctx context.Context) (*runtimeConfig, error) {
	if err := h.regenerate(); err != nil {
		return nil, err
	}
	section, err := h.criSection()
	if err != nil {
		return nil, err
	}
	config := &runtimeConfig{}
	if err := convert(section["containerd"], config); err != nil {
		return nil, fmt.Errorf("%w: %w", errPlugin, err)
	}
	config.Default = cmp.Or(config.Default, "runc")
	// In 1.x a runtimes table replaces the built-in one; in 2.x it adds to it.
	runtimes := map[string]handlerConfig{}
	if h.atLeast("2.0") || len(config.Runtimes) == 0 {
		runtimes["runc"] = handlerConfig{Type: "io.containerd.runc.v2"}
	}
	maps.Copy(runtimes, config.Runtimes)
	config.Runtimes = runtimes
	if _, found := runtimes[config.Default]; !found {
		return nil, fmt.Errorf("%w: the default runtime %q is not configured", errPlugin, config.Default)
	}
	for _, handler := range runtimes {
		if spec, _ := os.ReadFile(h.Path(handler.BaseSpec)); handler.BaseSpec != "" && !json.Valid(spec) {
			return nil, fmt.Errorf("%w: cannot load the base spec %s", errPlugin, handler.BaseSpec)
		}
		if err := h.introspect(ctx, handler.Path); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// introspect asks a shim for its features as containerd 2 does: it ignores a
// failure, but waits for the answer with no limit of its own.
func (h *Host) introspect(ctx context.Context, shim string) error {
	if shim == "" || !h.atLeast("2.0") {
		return nil
	}
	cmd := exec.CommandContext(ctx, h.Path(shim), "-info")
	cmd.Dir = h.root
	killAsGroup(cmd)
	_ = cmd.Run()
	if ctx.Err() != nil {
		return fmt.Errorf("%s -info did not return: %w", shim, ctx.Err())
	}
	return nil
}

func killAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// criSection reads the config and its imports, breadth first.
func (h *Host) criSection() (table, error) {
	section := table{}
	if _, err := os.Stat(h.ConfigFile()); errors.Is(err, os.ErrNotExist) {
		return section, nil
	}
	schema, newest := 1, 2
	for _, release := range []string{"2.0", "2.3"} {
		if h.atLeast(release) {
			newest++
		}
	}
	for files, i := []string{h.layout.config}, 0; i < len(files); i++ {
		if slices.Index(files, files[i]) < i {
			continue
		}
		var file struct {
			Version int
			Imports []string
			Plugins map[string]table
		}
		document, err := h.readTOML(files[i])
		if err = cmp.Or(err, convert(document, &file)); err != nil {
			return nil, fmt.Errorf("%s: %w", files[i], err)
		}
		if file.Version > newest {
			return nil, fmt.Errorf("%s: config version %d is too new", files[i], file.Version)
		}
		plugin, found := file.Plugins[criPlugin]
		// Version 1 has short names. containerd 2 reads long ones in it too.
		schema = cmp.Or(file.Version, schema)
		if short, hasShort := file.Plugins["cri"]; schema < 2 && (hasShort || !h.atLeast("2.0")) {
			plugin, found = short, hasShort
		}
		switch {
		case !h.atLeast("2.0") && found:
			section = plugin
		case h.atLeast("2.0") && file.Version < 3:
			// Migration moves the old table of runtimes only if the file has no new one.
			if newer, _ := file.Plugins[runtimePlugin]["containerd"].(table); newer["runtimes"] != nil {
				older, _ := plugin["containerd"].(table)
				delete(older, "runtimes")
			}
			merge(section, plugin)
			fallthrough
		case h.atLeast("2.0"):
			merge(section, file.Plugins[runtimePlugin])
		}
		for _, name := range file.Imports {
			if !filepath.IsAbs(name) {
				name = filepath.Join(filepath.Dir(files[i]), name)
			}
			files = append(files, h.glob(name)...)
		}
	}
	return section, nil
}

// loadCRIO reads every file of the drop-in folder, whatever its name. An invalid
// handler is dropped, unless it is the default.
func (h *Host) loadCRIO() (*runtimeConfig, error) {
	merged := table{}
	for _, name := range append([]string{h.layout.config}, h.glob(crioDropIns+"/*")...) {
		document, err := h.readTOML(name)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		merge(merged, document)
	}
	var file struct {
		Crio struct {
			Runtime struct {
				Default  string `toml:"default_runtime"`
				Runtimes map[string]handlerConfig
			}
		}
	}
	if err := convert(merged, &file); err != nil {
		return nil, err
	}
	config := runtimeConfig{Default: file.Crio.Runtime.Default, Runtimes: file.Crio.Runtime.Runtimes}
	maps.DeleteFunc(config.Runtimes, func(_ string, handler handlerConfig) bool {
		_, err := os.Stat(h.Path(handler.Path))
		return err != nil || !slices.Contains([]string{"", "oci", "vm", "pod"}, handler.Type) || (handler.ConfigPath != "" && handler.Type != "vm")
	})
	if _, found := config.Runtimes[config.Default]; !found {
		return nil, fmt.Errorf("the default runtime %q is not configured", config.Default)
	}
	return &config, nil
}

func (h *Host) readTOML(name string) (table, error) {
	text, err := os.ReadFile(h.Path(name))
	if err != nil {
		return nil, err
	}
	if h.options.Distribution == CRIO || !h.atLeast("2.0") {
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
	}
	document := table{}
	return document, toml.Unmarshal(text, &document)
}

// glob returns a name with no star as it is, so that a missing import is an error.
func (h *Host) glob(pattern string) []string {
	if !strings.Contains(pattern, "*") {
		return []string{pattern}
	}
	dir, base := filepath.Split(pattern)
	entries, _ := os.ReadDir(h.Path(dir))
	var names []string
	for _, entry := range entries {
		if match, _ := filepath.Match(base, entry.Name()); match {
			names = append(names, dir+entry.Name())
		}
	}
	return names
}

func merge(into, from table) {
	for key, value := range from {
		old, wasTable := into[key].(table)
		if addition, isTable := value.(table); wasTable && isTable {
			merge(old, addition)
		} else {
			into[key] = value
		}
	}
}

func convert(from, to any) error {
	if from == nil {
		return nil
	}
	text, err := toml.Marshal(from)
	if err != nil {
		return err
	}
	return toml.Unmarshal(text, to)
}
