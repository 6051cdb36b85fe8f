package distro

import (
	"path"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/verdict"
	"shoal.dev/shared/api/v1alpha1"
)

const crioDropIns = "/etc/crio/crio.conf.d"

var crioSignature = signature{
	runtime: "cri-o", units: []string{"crio.service"}, startTimeout: daemonTimeout,
	socket: "/run/crio/crio.sock", config: "/etc/crio/crio.conf",
	open: func(s site) distribution { return crio{s} },
}

// crio reads every file in its drop-in folder.
type crio struct{ site }

func (c crio) read() ([]source, error) { return c.loadWithDropIns(crioDropIns + "/*") }
func (crio) templates() []string       { return nil }
func (crio) patterns() []string        { return []string{crioDropIns} }

func (crio) place(_ []source, rollout string) (place, error) {
	return place{path: crioDropIns + "/99-shoal-" + rollout + ".conf", dropIn: true}, nil
}

func crioTable(handler string) tomledit.Path {
	return tomledit.Path{"crio", "runtime", "runtimes", handler}
}

// render needs no key for podAnnotations: CRI-O passes a pod's annotations on, bar a fixed list of its own.
func (crio) render(_ []source, handler v1alpha1.Handler, wish Wish) (tables, config string, err error) {
	settings, err := userOptions(handler, wish.Bundle)
	if err != nil {
		return "", "", invalid(handler, "%w", err)
	}
	unsupported := func(why string) (string, string, error) {
		return "", "", verdict.Unfit("UnsupportedField", "handler %s: the node runs CRI-O, which %s", handler.Name, why)
	}
	program, kind := handler.Binary, "oci"
	switch {
	case handler.Snapshotter != "":
		return unsupported("has no snapshotters")
	case handler.Binary != "" && handler.Config == "":
	case strings.HasSuffix(handler.Shim, "-v2"):
		program, kind = handler.Shim, "vm"
	default:
		return unsupported("needs a binary and no config, or a shim named containerd-shim-NAME-v2")
	}
	own := tomledit.Table{"runtime_path": path.Join(wish.Bundle, program)}
	if config = strings.ReplaceAll(handler.Config, bundleVariable, wish.Bundle); config != "" {
		own["runtime_config_path"] = path.Join(wish.Bundle, ConfigFile(handler.Name))
	}
	if handler.PrivilegedWithoutHostDevices {
		own["privileged_without_host_devices"] = true
	}
	for key, value := range own {
		if !setDefault(settings, key, value) {
			return "", "", invalid(handler, "options.%s clashes with another field of the handler", key)
		}
	}
	setDefault(settings, "runtime_type", kind)
	setDefault(settings, "runtime_root", "/run/shoal-"+handler.Name)
	tables, err = tomledit.Render(crioTable(handler.Name), settings)
	return tables, config, err
}
