package distro

import (
	"path"
	"strings"
)

var (
	k3sSignature  = rancherSignature("k3s", "k3s.service", "k3s-agent.service")
	rke2Signature = rancherSignature("rke2", "rke2-server.service", "rke2-agent.service")
)

func rancherSignature(product string, units ...string) signature {
	return signature{
		runtime: "containerd", units: units, startTimeout: suiteTimeout,
		socket: "/run/k3s/containerd/containerd.sock",
		config: "/var/lib/rancher/" + product + "/agent/etc/containerd/config.toml",
		open:   func(s site) distribution { return rancher{containerd{s}} },
	}
}

// rancher is k3s or rke2. They render config.toml from a Go template at each start.
type rancher struct{ containerd }

func (r rancher) read() ([]source, error) {
	sources, err := r.containerd.read()
	if err == nil {
		sources[0].generated = true
	}
	return sources, err
}

func (r rancher) templates() []string {
	return []string{path.Dir(r.config) + "/config-v3.toml.tmpl", r.config + ".tmpl"}
}

// place uses the drop-in folder of recent releases; else the template in use; else a new one that extends the built-in one.
func (r rancher) place(sources []source, rollout string) (place, error) {
	if chosen, err := r.containerd.place(sources, rollout); err != nil || chosen.dropIn {
		return chosen, err
	}
	newer, older := r.templates()[0], r.templates()[1]
	chosen := place{path: older, escape: func(block string) (string, error) { return strings.ReplaceAll(block, "{{", `{{"{{"}}`), nil }}
	if r.atLeast("2.0") && (r.root.Exists(newer) || !r.root.Exists(older)) {
		chosen.path = newer
	}
	if !r.root.Exists(chosen.path) {
		chosen.base = "{{ template \"base\" . }}\n"
	}
	return chosen, nil
}
