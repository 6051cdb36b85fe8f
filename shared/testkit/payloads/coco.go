package payloads

import (
	"os"
	"path"
)

const (
	cocoDir = "/opt/confidential-containers"
	// HookFile is on a node from its pre-install hook until its post-uninstall hook.
	HookFile = cocoDir + "/bin/containerd-nydus-grpc"

	nydusDropIn = "config.toml.d/nydus-snapshotter.toml"
)

func hook(n *node, kind Kind, action string) error {
	installs, stage := action == "install", "postuninstall"
	if installs {
		stage = "preinstall"
	}
	files := func() error {
		return n.in(cocoDir, func(dir *os.Root) error {
			if installs {
				return write(dir, "bin/"+path.Base(HookFile), nil)
			}
			return dir.RemoveAll("bin")
		})
	}
	config := func() error {
		if n.crio() {
			return nil
		}
		return n.editConfig(func(dir *os.Root, _ string, config table) error {
			setImport(config, path.Join(containerdDir, nydusDropIn), installs)
			if !installs {
				return dir.RemoveAll(path.Dir(nydusDropIn))
			}
			return writeTOML(dir, nydusDropIn, table{"proxy_plugins": table{"nydus": table{"type": "snapshot", "address": "/run/containerd-nydus/containerd-nydus-grpc.sock"}}})
		})
	}
	label := func() error {
		if kind == OldHook {
			return n.label("cc-"+stage+"/done", "true")
		}
		return n.label("confidentialcontainers.org/"+stage, "done")
	}
	return all(files, config, n.restart, label, sleep)
}

func enclave(n *node, action string) error {
	labelled := func(value string) func() error {
		return func() error { return n.label("confidentialcontainers.org/enclave-cc", value) }
	}
	if action != "install" {
		return all(n.restoreBackup, labelled("cleanup"), sleep)
	}
	configure := func() error {
		return n.addToConfig(map[string]table{"enclave-cc": {"runtime_type": "io.containerd.rune.v2"}})
	}
	return all(configure, n.restart, labelled("true"), sleep)
}
