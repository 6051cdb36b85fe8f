package distro

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/verdict"
)

const (
	runcType   = "io.containerd.runc.v2"
	maxImports = 256

	containerdSocket = "/run/containerd/containerd.sock"
)

var containerdSignature = signature{
	runtime: "containerd", units: []string{"containerd.service"}, startTimeout: daemonTimeout,
	config: "/etc/containerd/config.toml",
	open:   func(s site) distribution { return containerd{s} },
}

// containerd is containerd on its own, and the base of the distributions that embed it.
type containerd struct{ site }

func configuredSocket(s site) string {
	main, _ := s.load(s.config) // read reports a fault.
	address, _ := tomledit.Get(main.document, "grpc")["address"].(string)
	newer, _ := tomledit.Get(main.document, "plugins", "io.containerd.server.v1.grpc")["address"].(string)
	return cmp.Or(newer, address, containerdSocket)
}

// read follows imports breadth first, as containerd does.
func (c containerd) read() ([]source, error) {
	var sources []source
	for paths := []string{c.config}; len(sources) < len(paths); {
		loaded, err := c.load(paths[len(sources)])
		if err != nil {
			return nil, err
		}
		if c.atLeast("2.0") && tomledit.HasByteOrderMark(loaded.text) {
			return nil, verdict.Unfit("InvalidConfig", "%s begins with a byte order mark, so containerd 2 would not survive a restart; remove it", loaded.path)
		}
		if disabled, _ := loaded.document["disabled_plugins"].([]any); slices.Contains(disabled, any(shortCRIPlugin)) || slices.Contains(disabled, any(criPlugin)) {
			return nil, verdict.Unfit("InvalidConfig", "%s disables CRI, so a restart would cut the kubelet off; take it out of disabled_plugins, or set host.configPath if containerd reads another file", loaded.path)
		}
		sources = append(sources, loaded)
		for _, pattern := range loaded.imports() {
			matches := c.root.Glob(pattern)
			if len(matches) == 0 && !strings.Contains(pattern, "*") {
				return nil, verdict.Unfit("InvalidConfig", "%s imports %s, which is missing, so containerd would not survive a restart", loaded.path, pattern)
			}
			paths = append(paths, slices.DeleteFunc(matches, func(match string) bool { return slices.Contains(paths, match) })...)
		}
		if len(paths) > maxImports {
			return nil, verdict.Unfit("InvalidConfig", "%s imports more than %d files", c.config, maxImports)
		}
	}
	return sources, nil
}

func (s source) imports() []string {
	var patterns []string
	listed, _ := s.document["imports"].([]any)
	for _, item := range listed {
		pattern := fmt.Sprint(item)
		if !path.IsAbs(pattern) {
			pattern = path.Join(path.Dir(s.path), pattern)
		}
		patterns = append(patterns, path.Clean(pattern))
	}
	return patterns
}

func (c containerd) place(sources []source, rollout string) (place, error) {
	main := sources[0]
	schema, err := c.schema(main)
	if err != nil {
		return place{}, err
	}
	if c.atLeast("2.0") {
		for _, pattern := range main.imports() {
			dir, files := path.Split(pattern)
			if volume, err := c.root.Volume(dir); err == nil && !volume.ReadOnly && files == "*.toml" && !strings.Contains(dir, "*") {
				return dropIn(dir, rollout, schema.version), nil
			}
		}
	}
	chosen := place{path: main.path}
	if len(main.document) == 0 {
		chosen.base = fmt.Sprintf("version = %d\n", schema.version)
	}
	if c.atLeast("2.0") {
		return chosen, nil
	}
	// In 1.x the last file with a CRI section replaces all the others' sections,
	// and a table of runtimes replaces the built-in runc.
	var section tomledit.Table
	for _, source := range sources {
		if found := tomledit.Get(source.document, "plugins", schema.plugin); found != nil {
			chosen.path, section = source.path, found
		}
	}
	if len(tomledit.Get(section, "containerd", "runtimes")) > 0 {
		return chosen, nil
	}
	runc, err := tomledit.Render(handlerTable(schema.plugin, "runc"), tomledit.Table{"runtime_type": runcType})
	chosen.base += runc
	return chosen, err
}

func dropIn(dir, rollout string, schema int64) place {
	return place{path: path.Join(dir, "shoal-"+rollout+".toml"), dropIn: true, base: fmt.Sprintf("version = %d\n", schema)}
}

func (containerd) templates() []string { return nil }

// patterns take in the backups and drop-in folders that payloads put beside the config.
func (c containerd) patterns() []string {
	dir := path.Dir(c.config)
	patterns := []string{c.config + "*", dir + "/conf.d", dir + "/config*.d"}
	main, _ := c.load(c.config)
	return append(patterns, main.imports()...)
}
