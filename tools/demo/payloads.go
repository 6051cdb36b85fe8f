package main

import "fmt"

const (
	rolloutName = "gvisor"
	handler     = "runsc"
	shimName    = "containerd-shim-runsc-v1"

	sandboxFile     = "sandboxed-pod.yaml"
	sandboxManifest = `apiVersion: v1
kind: Pod
metadata: {name: sandbox}
spec:
  runtimeClassName: ` + rolloutName + `
  containers: [{name: app, image: example.com/app}]`
)

// shims stand in for three releases of gVisor. containerd 2 runs each shim as it starts, and waits for
// it without a limit. So the good ones make a restart take a second, and the bad one keeps containerd down.
var shims = map[string]string{
	"v1":  "#!/bin/sh\n# v1\nexec sleep 1\n",
	"v2":  "#!/bin/sh\n# v2\nexec sleep 1\n",
	"bad": "#!/bin/sh\nexec sleep 600\n",
}

func imageOf(version string) string { return "example.com/gvisor:" + version }

func fileOf(version string) string { return "gvisor-" + version + ".yaml" }

func manifestOf(version string) string {
	return fmt.Sprintf(`apiVersion: shoal.dev/v1alpha1
kind: RuntimeRollout
metadata: {name: %[1]s}
spec:
  payload: {image: %[2]s}
  handlers: [{name: %[3]s, shim: %[4]s, binary: runsc}]
  runtimeClasses: [{name: %[1]s, handler: %[3]s}]
  strategy: {maxUnavailable: 3}`, rolloutName, imageOf(version), handler, shimName)
}
