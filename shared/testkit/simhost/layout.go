package simhost

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/apimachinery/pkg/util/version"
)

// Distribution is a way to set up a node's runtime.
type Distribution string

// The distributions that can be simulated.
const (
	Containerd Distribution = "containerd"
	K3s        Distribution = "k3s"
	RKE2       Distribution = "rke2"
	K0s        Distribution = "k0s"
	MicroK8s   Distribution = "microk8s"
	CRIO       Distribution = "cri-o"
)

type layout struct {
	unit, socket, config, version string
}

const (
	unitDir      = "/etc/systemd/system"
	k3sSocket    = "/run/k3s/containerd/containerd.sock"
	k0sDropIns   = "/etc/k0s/containerd.d"
	k0sManaged   = "# k0s_managed=true\n"
	microk8sData = "/var/snap/microk8s/current"
	crioDropIns  = "/etc/crio/crio.conf.d"
)

var layouts = map[Distribution]layout{
	Containerd: {"containerd.service", "/run/containerd/containerd.sock", "/etc/containerd/config.toml", "2.1.4"},
	K3s:        {"k3s-agent.service", k3sSocket, "/var/lib/rancher/k3s/agent/etc/containerd/config.toml", "2.1.4-k3s1"},
	RKE2:       {"rke2-server.service", k3sSocket, "/var/lib/rancher/rke2/agent/etc/containerd/config.toml", "2.1.4-k3s1"},
	K0s:        {"k0sworker.service", "/run/k0s/containerd.sock", "/etc/k0s/containerd.toml", "1.7.28"},
	MicroK8s:   {"snap.microk8s.daemon-containerd.service", "/var/snap/microk8s/common/run/containerd.sock", microk8sData + "/args/containerd.toml", "1.7.28"},
	CRIO:       {"crio.service", "/run/crio/crio.sock", "/etc/crio/crio.conf", "1.34.1"},
}

func (h *Host) atLeast(minimum string) bool {
	running, err := version.ParseGeneric(h.options.Version)
	return err == nil && running.AtLeast(version.MustParseGeneric(minimum))
}

// stockConfig is a config in the newest schema that the runtime reads. more holds top-level keys.
func (h *Host) stockConfig(more string) string {
	schema, plugin := 2, criPlugin
	if h.atLeast("2.0") {
		schema, plugin = 3, runtimePlugin
	}
	return fmt.Sprintf(`version = %d
%s
[plugins.%[3]q.containerd]
  default_runtime_name = "runc"

[plugins.%[3]q.containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins.%[3]q.containerd.runtimes.runc.options]
  SystemdCgroup = true # must match the kubelet
`, schema, more, plugin)
}

func (h *Host) layOut() error {
	dirs := []string{"/opt", "/var/lib", "/run", unitDir + "/multi-user.target.wants"}
	files := map[string]string{}
	links := map[string]string{"/var/run": "../run"}
	switch h.options.Distribution {
	case Containerd:
		files[h.layout.config] = "# Kept by the platform team.\n" + h.stockConfig("")
	case K0s:
		dirs = append(dirs, k0sDropIns)
	case MicroK8s:
		links[microk8sData] = "8355"
		files["/var/snap/microk8s/8355/args/containerd-template.toml"] = strings.Replace(h.stockConfig(""), `name = "runc"`, `name = "${RUNTIME}"`, 1)
	case CRIO:
		files[crioDropIns+"/10-crio.conf"] = "[crio.runtime]\ndefault_runtime = \"crun\"\n\n[crio.runtime.runtimes.crun]\nruntime_path = \"/usr/libexec/crio/crun\"\n"
	}
	if h.options.NoConfig {
		delete(files, h.layout.config)
	}
	if h.options.KVM {
		files["/dev/kvm"] = ""
	}
	if h.options.Distribution == CRIO {
		files["/usr/libexec/crio/crun"] = ""
	}
	var errs []error
	for _, dir := range dirs {
		errs = append(errs, os.MkdirAll(h.Path(dir), 0o755))
	}
	for name, text := range files {
		if _, err := os.Stat(h.Path(name)); err != nil {
			errs = append(errs, h.write(name, text))
		}
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(h.Path(filepath.Dir(name)), filepath.Base(name))); !errors.Is(err, os.ErrExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (h *Host) write(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(h.Path(name)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(h.Path(name), []byte(text), 0o644)
}

// regenerate does what a distribution does to containerd's config before each start.
func (h *Host) regenerate() error {
	switch h.options.Distribution {
	case K3s, RKE2:
		return h.renderRancher()
	case K0s:
		return h.renderK0s()
	case MicroK8s:
		text, err := os.ReadFile(h.Path(microk8sData + "/args/containerd-template.toml"))
		if err != nil {
			return err
		}
		return h.write(h.layout.config, strings.NewReplacer("${RUNTIME}", "runc", "${SNAP_DATA}", microk8sData).Replace(string(text)))
	default:
		return nil
	}
}

// renderRancher prefers the version 3 template, then the version 2 one, then the built-in one.
// The releases that bundle containerd 2.2 import a drop-in folder.
func (h *Host) renderRancher() error {
	dir := filepath.Dir(h.layout.config)
	imports := ""
	if h.atLeast("2.2") {
		imports = fmt.Sprintf("imports = [%q]\n", dir+"/config-v3.toml.d/*.toml")
	}
	source, base := `{{ template "base" . }}`, h.stockConfig(imports)
	if text, err := os.ReadFile(h.Path(dir + "/config-v3.toml.tmpl")); err == nil && h.atLeast("2.0") {
		source = string(text)
	} else if text, err := os.ReadFile(h.Path(dir + "/config.toml.tmpl")); err == nil {
		source, base = string(text), strings.NewReplacer("version = 3", "version = 2", runtimePlugin, criPlugin).Replace(h.stockConfig(""))
	}
	parsed, err := template.New("config").Parse(source + `{{ define "base" }}` + base + `{{ end }}`)
	if err != nil {
		return err
	}
	var rendered strings.Builder
	if err := parsed.Execute(&rendered, nil); err != nil {
		return err
	}
	return h.write(h.layout.config, rendered.String())
}

// renderK0s imports the drop-ins on containerd 2. On 1.x it merges them into one file of its own.
func (h *Host) renderK0s() error {
	if text, err := os.ReadFile(h.ConfigFile()); err == nil && !strings.HasPrefix(string(text), k0sManaged) {
		return nil
	}
	if h.atLeast("2.0") {
		return h.write(h.layout.config, k0sManaged+h.stockConfig(fmt.Sprintf("imports = [%q]\n", k0sDropIns+"/*.toml")))
	}
	merged := table{}
	if err := toml.Unmarshal([]byte(h.stockConfig("")), &merged); err != nil {
		return err
	}
	for _, name := range h.glob(k0sDropIns + "/*.toml") {
		dropIn, err := h.readTOML(name)
		if err != nil {
			return err
		}
		merge(merged, dropIn)
	}
	text, err := toml.Marshal(merged)
	if err != nil {
		return err
	}
	const generated = "/run/k0s/containerd-cri.toml"
	return errors.Join(h.write(generated, string(text)),
		h.write(h.layout.config, fmt.Sprintf("%sversion = 2\nimports = [%q]\n", k0sManaged, generated)))
}
