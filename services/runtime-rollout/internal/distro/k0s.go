package distro

import "strings"

const k0sDropIns = "/etc/k0s/containerd.d"

var k0sSignature = signature{
	runtime: "containerd", units: []string{"k0sworker.service", "k0scontroller.service"}, startTimeout: suiteTimeout,
	socket: "/run/k0s/containerd.sock", config: "/etc/k0s/containerd.toml",
	open: func(s site) distribution {
		if text, _ := s.root.ReadFile(s.config); strings.HasPrefix(string(text), "# k0s_managed=true") {
			return k0s{containerd{s}}
		}
		return containerd{s} // The admin has taken the config over, and k0s ignores the drop-ins.
	},
}

// k0s rewrites its config at each start, and merges the drop-ins itself where containerd 1.x can't.
type k0s struct{ containerd }

func (k k0s) read() ([]source, error) {
	sources, err := k.loadWithDropIns(k0sDropIns + "/*.toml")
	if err == nil {
		sources[0].generated = true
	}
	return sources, err
}

func (k k0s) place(sources []source, rollout string) (place, error) {
	schema, err := k.schema(sources[0])
	return dropIn(k0sDropIns, rollout, schema.version), err
}

func (k0s) patterns() []string { return []string{k0sDropIns + "/*.toml*"} }
