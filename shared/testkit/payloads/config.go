package payloads

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const (
	containerdDir = "/etc/containerd"
	configFile    = "config.toml"
)

type table = map[string]any

// editConfig parses containerd's config and writes it anew, losing its comments as kata-deploy's tomlq does.
// k3s and rke2 render theirs at each start, so there a copy becomes the template.
func (n *node) editConfig(change func(dir *os.Root, name string, config table) error) error {
	return n.in(containerdDir, func(dir *os.Root) error {
		name := n.configName()
		text, err := dir.ReadFile(name)
		if !exists(dir, name) {
			if text, err = dir.ReadFile(configFile); err == nil {
				err = write(dir, name, text)
			}
		}
		config := table{}
		if err = errors.Join(err, toml.Unmarshal(text, &config)); err != nil {
			return err
		}
		if err := change(dir, name, config); err != nil {
			return err
		}
		return writeTOML(dir, name, config)
	})
}

func (n *node) configName() string {
	if strings.Contains(n.runtime, "-k3s") {
		return configFile + ".tmpl"
	}
	return configFile
}

// addToConfig keeps a backup, unless there is one from an earlier install, and adds the handlers to the file itself.
func (n *node) addToConfig(handlers map[string]table) error {
	return n.editConfig(func(dir *os.Root, name string, config table) error {
		addHandlers(config, config["version"], handlers)
		if exists(dir, name+".bak") {
			return nil
		}
		text, err := dir.ReadFile(name)
		return errors.Join(err, write(dir, name+".bak", text))
	})
}

// restoreBackup undoes addToConfig, and with it every change made since.
func (n *node) restoreBackup() error {
	return n.in(containerdDir, func(dir *os.Root) error {
		if !exists(dir, n.configName()+".bak") {
			return nil
		}
		return dir.Rename(n.configName()+".bak", n.configName())
	})
}

func setImport(config table, file string, wanted bool) {
	imports, _ := config["imports"].([]any)
	imports = slices.DeleteFunc(imports, func(other any) bool { return other == file })
	if wanted {
		imports = append(imports, file)
	}
	config["imports"] = append([]any{}, imports...)
}

func addHandlers(config table, version any, handlers map[string]table) {
	plugin := "io.containerd.cri.v1.runtime"
	if version == int64(2) {
		plugin = "io.containerd.grpc.v1.cri"
	}
	for _, key := range []string{"plugins", plugin, "containerd", "runtimes"} {
		if config[key] == nil {
			config[key] = table{}
		}
		config = config[key].(table)
	}
	for name, handler := range handlers {
		config[name] = handler
	}
}

func writeTOML(dir *os.Root, name string, config table) error {
	text, err := toml.Marshal(config)
	if err != nil {
		return err
	}
	return write(dir, name, text)
}
