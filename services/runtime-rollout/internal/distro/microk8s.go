package distro

import (
	"strings"

	"shoal.dev/services/runtime-rollout/internal/verdict"
)

var microk8sSignature = signature{
	runtime: "containerd", units: []string{"snap.microk8s.daemon-containerd.service"}, startTimeout: daemonTimeout,
	socket: "/var/snap/microk8s/common/run/containerd.sock",
	config: "/var/snap/microk8s/current/args/containerd-template.toml",
	open:   func(s site) distribution { return microk8s{containerd{s}} },
}

// microk8s makes containerd.toml at each start by replacing ${VARIABLES} in a template that is itself TOML.
type microk8s struct{ containerd }

func (m microk8s) place(sources []source, rollout string) (place, error) {
	chosen, err := m.containerd.place(sources, rollout)
	chosen.escape = func(block string) (string, error) {
		if strings.Contains(block, "${") {
			return "", verdict.Unfit("UnsupportedField", "microk8s replaces ${…} in its config, so a handler's options can't hold such text")
		}
		return block, nil
	}
	return chosen, err
}
