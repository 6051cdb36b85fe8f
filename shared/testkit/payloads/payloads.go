// Package payloads holds stand-ins for the images that install themselves: each generation of
// kata-deploy, enclave-cc, and the Confidential Containers hooks. They run under the real agent, edit
// the simulated node's config, restart its runtime and call the API as the real ones do. They hold no Kata.
//
// Their entry points run the program that added them, which this package's init then takes over.
package payloads

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"shoal.dev/shared/testkit/simnode"
)

// Kind is the behaviour of an image.
type Kind string

// The kinds.
const (
	// Script is kata-deploy up to 3.24: it labels the node and sleeps, and manages RuntimeClasses on request.
	Script Kind = "script"
	// SuffixedScript is 3.25, which reads only the variables that name an architecture.
	SuffixedScript Kind = "suffixed-script"
	// Binary is 3.26 to 4.0: it has no shell, and uninstalls on SIGTERM.
	Binary Kind = "binary"
	// Staged is 4.1: it has narrow mounts, and commands that exit and set no label.
	Staged Kind = "staged"
	// Broken is a Script whose config keeps containerd from serving.
	Broken Kind = "broken"
	// EnclaveCC applies and deletes its RuntimeClass whatever it is told.
	EnclaveCC Kind = "enclave-cc"
	// Hook is the reqs-payload image, and OldHook the same before v0.12.0.
	Hook    Kind = "hook"
	OldHook Kind = "old-hook"
)

const (
	// KataDeploy and a version make a reference to kata-deploy.
	KataDeploy = "quay.io/kata-containers/kata-deploy:"
	// HookImage is the hook of the Confidential Containers operator's last samples.
	HookImage = "quay.io/confidential-containers/reqs-payload:6fa876bea238c4ba08af0f9b1a696f28c834e84f"

	hookScripts = "/opt/confidential-containers-pre-install-artifacts/scripts/"
	marker      = "stand-in-payload"
)

// Known are the images of the originals' samples and of Shoal's examples.
var Known = map[string]Kind{
	KataDeploy + "3.23.0": Script,
	KataDeploy + "3.24.0": Script,
	KataDeploy + "3.25.0": SuffixedScript,
	KataDeploy + "3.26.0": Binary,
	KataDeploy + "3.29.0": Binary,
	KataDeploy + "4.0.0":  Binary,
	KataDeploy + "4.1.0":  Staged,
	HookImage:             Hook,
	"quay.io/confidential-containers/reqs-payload:latest":                            Hook,
	"quay.io/confidential-containers/runtime-payload-ci:enclave-cc-HW-cc-kbc-latest": EnclaveCC,
}

// AddKnown makes every Known image a stand-in.
func AddKnown(kubelet *simnode.Kubelet) (err error) {
	for image, kind := range Known {
		err = errors.Join(err, Add(kubelet, image, kind))
	}
	return err
}

// Add makes an image a stand-in of that kind.
func Add(kubelet *simnode.Kubelet, image string, kind Kind) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	files := map[string]string{}
	// An entry point finds the container's root from its own path.
	entry := func(path, before, arguments string) {
		files[path] = fmt.Sprintf("#!/usr/bin/env bash\nset -e\n%sexec %s %s \"${0%%%s}\" %s %s %s\n", before, quote(self), marker, path, kind, quote(image), arguments)
	}
	switch kind {
	case Binary, Staged:
		entry("/usr/bin/kata-deploy", "", `"$@"`)
	case EnclaveCC:
		entry("/opt/enclave-cc-artifacts/scripts/enclave-cc-deploy.sh", "kubectl apply -f enclave-cc.yaml\n", `"$@"`)
		files["/bin/bash"] = "#!/bin/sh\nexec bash -c \"$2\" \"${0%/bin/bash}$3\" \"$4\"\n"
	case Hook, OldHook:
		entry(hookScripts+"pre-install.sh", "", "install")
		entry(hookScripts+"post-uninstall.sh", "", "cleanup")
		files["/bin/sh"] = "#!/bin/sh\nexec \"${0%/bin/sh}$2\"\n"
	default:
		entry("/opt/kata-artifacts/scripts/kata-deploy.sh", "", `"$@"`)
	}
	return kubelet.AddImage(image, files)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func init() {
	if len(os.Args) != 6 || os.Args[1] != marker {
		return
	}
	if err := run(os.Args[2], Kind(os.Args[3]), os.Args[4], os.Args[5]); err != nil {
		fmt.Fprintln(os.Stderr, "ERROR:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(root string, kind Kind, image, action string) error {
	n, err := connect(root, kind)
	if err != nil {
		return err
	}
	switch kind {
	case Hook, OldHook:
		return hook(n, kind, action)
	case EnclaveCC:
		return enclave(n, action)
	}
	return newKata(n, kind, image).run(action)
}
