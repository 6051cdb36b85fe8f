package payloads

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	kataLabel = "katacontainers.io/kata-runtime"
	kataDir   = "/opt/kata"
	// VersionFile names the stand-in for kata-deploy that is installed on a node.
	VersionFile = kataDir + "/VERSION"

	shimFile   = "bin/containerd-shim-kata-v2"
	dropIn     = "containerd/config.d/kata-deploy.toml"
	crioDropIn = "crio.conf.d/99-kata-deploy"
)

type kata struct {
	*node
	kind  Kind
	image string
	shims []string
}

func newKata(n *node, kind Kind, image string) *kata {
	k := &kata{node: n, kind: kind, image: image}
	k.shims = strings.Fields(cmp.Or(k.setting("SHIMS"), "qemu dragonball"))
	return k
}

func (k *kata) setting(name string) string {
	if value := os.Getenv(name + "_X86_64"); value != "" || k.kind != Script && k.kind != Broken {
		return value
	}
	return os.Getenv(name)
}

func (k *kata) run(action string) error {
	labelled := func(value any) func() error { return func() error { return k.label(kataLabel, value) } }
	// The script reports its clean-up, and only then gets to its files.
	slowly := func() error { time.Sleep(500 * time.Millisecond); return nil }
	actions := map[string][]func() error{
		"install": {k.copyFiles, k.createClasses, k.configure, k.restart, labelled("true"), sleep},
		"cleanup": {k.listDaemonSets, k.revert, labelled("cleanup"), slowly, k.removeFiles, k.deleteClasses, sleep},
	}
	switch k.kind {
	case Binary:
		cleanup := []func() error{k.listDaemonSets, k.revert, k.removeFiles, k.lookForNFD, labelled(nil), k.restart}
		terminated := make(chan os.Signal, 1)
		signal.Notify(terminated, syscall.SIGTERM)
		awaitSignal := func() error { <-terminated; return nil }
		actions = map[string][]func() error{
			"install": append([]func() error{k.checkDefault, k.copyFiles, k.lookForNFD, k.configure, k.restart, labelled("true"), awaitSignal}, cleanup...),
			"cleanup": cleanup,
		}
	case Staged:
		lock := func() error {
			return k.in("/host-run-lock", func(dir *os.Root) error { return write(dir, "kata-deploy.lock", nil) })
		}
		actions = map[string][]func() error{
			"install-stage-host-check":       {k.checkDefault},
			"install-stage-artifacts":        {lock, k.copyFiles},
			"install-stage-cri":              {lock, k.configure, k.restart},
			"cleanup-stage-revert-cri":       {lock, k.revert, k.restart},
			"cleanup-stage-remove-artifacts": {lock, k.removeFiles},
		}
	}
	if actions[action] == nil {
		return fmt.Errorf("the stand-in has no action %s", action)
	}
	return all(actions[action]...)
}

func (k *kata) checkDefault() error {
	if shim := cmp.Or(k.setting("DEFAULT_SHIM"), "qemu"); !slices.Contains(k.shims, shim) {
		return fmt.Errorf("the default shim %s is not among %v", shim, k.shims)
	}
	return nil
}

// inInstallDir gives the volume that holds the install folder, and that folder's name in it.
func (k *kata) inInstallDir(work func(volume *os.Root, dir string) error) error {
	at, dir := "/host", strings.TrimPrefix(kataDir, "/")
	if k.kind == Staged {
		at, dir = kataDir, "."
	}
	return k.in(at, func(volume *os.Root) error { return work(volume, dir) })
}

func (k *kata) copyFiles() error {
	return k.inInstallDir(func(volume *os.Root, dir string) error {
		shim := path.Join(dir, shimFile)
		return errors.Join(write(volume, path.Join(dir, path.Base(VersionFile)), []byte(k.image)),
			write(volume, shim, []byte("#!/bin/sh\n")), volume.Chmod(shim, 0o755))
	})
}

func (k *kata) removeFiles() error {
	return k.inInstallDir(func(volume *os.Root, dir string) error {
		if dir != "." {
			return volume.RemoveAll(dir)
		}
		return errors.Join(volume.RemoveAll("bin"), volume.RemoveAll("containerd"), volume.RemoveAll(path.Base(VersionFile)))
	})
}

func (k *kata) usesDropIn() bool { return !strings.HasPrefix(k.runtime, "containerd://1.") }

func (k *kata) configure() error {
	handlers, forCRIO := map[string]table{}, table{}
	for _, shim := range k.shims {
		name := "kata-" + shim
		forCRIO[name] = table{"runtime_type": "vm", "runtime_path": path.Join(kataDir, shimFile), "runtime_root": "/run/vc"}
		handlers[name] = table{"runtime_type": "io.containerd." + name + ".v2", "runtime_path": path.Join(kataDir, shimFile), "privileged_without_host_devices": true}
		if k.kind == Broken {
			handlers[name]["base_runtime_spec"] = "/missing.json"
		}
	}
	if k.crio() {
		return k.in("/etc/crio", func(dir *os.Root) error {
			return writeTOML(dir, crioDropIn, table{"crio": table{"runtime": table{"runtimes": forCRIO}}})
		})
	}
	if !k.usesDropIn() {
		return k.addToConfig(handlers)
	}
	return k.editConfig(func(_ *os.Root, _ string, config table) error {
		setImport(config, path.Join(kataDir, dropIn), true)
		own := table{}
		addHandlers(own, config["version"], handlers)
		return k.inInstallDir(func(volume *os.Root, dir string) error { return writeTOML(volume, path.Join(dir, dropIn), own) })
	})
}

func (k *kata) revert() error {
	if k.crio() {
		return k.in("/etc/crio", func(dir *os.Root) error { return dir.RemoveAll(crioDropIn) })
	}
	if !k.usesDropIn() {
		return k.restoreBackup()
	}
	return k.editConfig(func(_ *os.Root, _ string, config table) error {
		setImport(config, path.Join(kataDir, dropIn), false)
		return nil
	})
}

func (k *kata) eachClass(work func(name string) error) (err error) {
	if k.kind != SuffixedScript && os.Getenv("CREATE_RUNTIMECLASSES") == "true" {
		for _, shim := range k.shims {
			err = errors.Join(err, work("kata-"+shim))
		}
	}
	return err
}

func (k *kata) createClasses() error {
	return k.eachClass(func(name string) error {
		_, err := k.api.NodeV1().RuntimeClasses().Create(k.ctx, &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Handler: name}, metav1.CreateOptions{})
		return err
	})
}

func (k *kata) deleteClasses() error {
	return k.eachClass(func(name string) error {
		return k.api.NodeV1().RuntimeClasses().Delete(k.ctx, name, metav1.DeleteOptions{})
	})
}

func (k *kata) listDaemonSets() error {
	namespace := metav1.NamespaceSystem
	if k.kind == Binary {
		namespace = metav1.NamespaceAll
	}
	_, err := k.api.AppsV1().DaemonSets(namespace).List(k.ctx, metav1.ListOptions{})
	return err
}

func (k *kata) lookForNFD() error {
	return k.api.CoreV1().RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		Param("fieldSelector", "metadata.name=nodefeaturerules.nfd.k8s-sigs.io").Do(k.ctx).Error()
}
