package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/testkit/simnode"
)

// runPod creates a pod from the inside of its spec, in flow style, and returns its key.
func runPod(c *Cluster, name, spec string) string {
	c.T.Helper()
	c.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s}}", name, spec))
	return "default/" + name
}

func waitPhase(c *Cluster, key string, phase corev1.PodPhase) *corev1.Pod {
	c.T.Helper()
	return WaitFor(c, key, func(pod *corev1.Pod) bool { return pod.Status.Phase == phase })
}

func waitWaiting(c *Cluster, key, reason string) *corev1.ContainerStateWaiting {
	c.T.Helper()
	return WaitFor(c, key, func(pod *corev1.Pod) bool {
		statuses := pod.Status.ContainerStatuses
		return len(statuses) > 0 && statuses[0].State.Waiting != nil && statuses[0].State.Waiting.Reason == reason
	}).Status.ContainerStatuses[0].State.Waiting
}

func waitLog(c *Cluster, name, text string) {
	c.T.Helper()
	c.Eventually(func(t *assert.CollectT) { assert.Contains(t, c.LogTails("default_"+name+"_*", 10), text) })
}

func ending(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	return pod.Status.ContainerStatuses[0].State.Terminated
}

func testPodInputs(t *testing.T, c *Cluster) {
	c.AddImage("example.com/tool:1", map[string]string{"/run.sh": `
echo "$(cat "$1/from-init") $(cat "${2#--config=}") $NODE $PASSWORD $X_key $TEXT $(grep -c 'namespace: default' "$KUBECONFIG")" >"$REPORT"
echo touched >"$HOST/etc/touched"
exit 3`})
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: inputs}, data: {key: value}}")
	key := runPod(c, "inputs", `restartPolicy: Never,
  volumes: [{name: shared, emptyDir: {}}, {name: host, hostPath: {path: /}}, {name: config, configMap: {name: inputs}}],
  initContainers: [{name: init, image: i, command: [/sh, -c, 'echo first >"$0"', /shared/from-init], volumeMounts: [{name: shared, mountPath: /shared}]}],
  containers: [{name: c, image: "example.com/tool:1", command: [/sh, /run.sh], args: [/shared, --config=/shared/config/key],
    envFrom: [{prefix: X_, configMapRef: {name: inputs}}],
    env: [{name: REPORT, value: /dev/termination-log}, {name: HOST, value: /host},
      {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: TEXT, value: "$(NODE)$$(NODE)"},
      {name: PASSWORD, valueFrom: {secretKeyRef: {name: inputs, key: password}}}],
    volumeMounts: [{name: shared, mountPath: /shared}, {name: config, mountPath: /shared/config}, {name: host, mountPath: /host}]}]`)
	assert.Contains(t, waitWaiting(c, key, "CreateContainerConfigError").Message, `secrets "inputs" not found`)

	c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: inputs}, stringData: {password: hush}}")
	end := ending(waitPhase(c, key, corev1.PodFailed))
	assert.EqualValues(t, 3, end.ExitCode)
	assert.Equal(t, "first value node-1 hush value node-1$(NODE) 1\n", end.Message)
	assert.FileExists(t, filepath.Join(c.Kubelet.Root("node-1"), "etc/touched"))
}

func testLiveVolume(_ *testing.T, c *Cluster) {
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: live}, data: {old: x}}")
	key := runPod(c, "live", `restartPolicy: Never, volumes: [{name: v, configMap: {name: live}}],
  containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /v}],
    command: [/sh, -c, 'until [ -f "$0/new" ] && [ ! -f "$0/old" ]; do sleep 0.1; done', /v]}]`)
	waitPhase(c, key, corev1.PodRunning)
	Edit(c, key, func(m *corev1.ConfigMap) { m.Data = map[string]string{"new": "x"} })
	waitPhase(c, key, corev1.PodSucceeded)
}

func testPodEndings(t *testing.T, c *Cluster) {
	const polite = `restartPolicy: Never, containers: [{name: c, image: i, command: [/sh, -c, 'trap "echo goodbye; exit 0" TERM; echo hello; sleep 600 & wait']}]`
	key := runPod(c, "deleted", polite)
	waitLog(c, "deleted", "hello")
	Delete[*corev1.Pod](c, key)
	WaitGone[*corev1.Pod](c, key)
	waitLog(c, "deleted", "goodbye")

	key = runPod(c, "late", polite)
	waitPhase(c, key, corev1.PodRunning)
	Edit(c, key, func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(1)) })
	assert.Equal(t, "DeadlineExceeded", waitPhase(c, key, corev1.PodFailed).Status.Reason)

	key = runPod(c, "second-try", `restartPolicy: OnFailure, volumes: [{name: v, emptyDir: {}}],
  containers: [{name: c, image: i, command: [/sh, -c, '! mkdir "$0"', /v/tried], volumeMounts: [{name: v, mountPath: /v}]}]`)
	assert.EqualValues(t, 1, waitPhase(c, key, corev1.PodSucceeded).Status.ContainerStatuses[0].RestartCount)

	key = runPod(c, "bad-init", `restartPolicy: Never, containers: [{name: c, image: i}],
  initContainers: [{name: init, image: i, command: [/sh, -c, "echo cause; exit 1"], terminationMessagePolicy: FallbackToLogsOnError}]`)
	status := waitPhase(c, key, corev1.PodFailed).Status
	assert.Equal(t, "cause", status.InitContainerStatuses[0].State.Terminated.Message)
	assert.Equal(t, "PodInitializing", status.ContainerStatuses[0].State.Waiting.Reason)

	key = runPod(c, "no-binary", "restartPolicy: Never, containers: [{name: c, image: i, command: [/never/copied/sh]}]")
	assert.EqualValues(t, 128, ending(waitPhase(c, key, corev1.PodFailed)).ExitCode)
}

func testBehaviors(t *testing.T, c *Cluster) {
	WaitReady[*corev1.Pod](c, runPod(c, "server", "containers: [{name: c, image: i}]"))
	waitPhase(c, runPod(c, "task", "restartPolicy: Never, containers: [{name: c, image: i}]"), corev1.PodSucceeded)

	c.Kubelet.SetBehavior("odd", simnode.Behavior{PullError: "not found"})
	key := runPod(c, "odd", "restartPolicy: Never, containers: [{name: c, image: odd}]")
	assert.Contains(t, waitWaiting(c, key, "ImagePullBackOff").Message, "not found")
	c.Kubelet.SetBehavior("odd", simnode.Behavior{Play: simnode.Exit(2, "told to")})
	assert.Equal(t, "told to", ending(waitPhase(c, key, corev1.PodFailed)).Message)
}

func testSandbox(t *testing.T, c *Cluster) {
	c.AddNodes(simnode.Node{Name: "sandboxes"})
	c.Apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: extra}, handler: extra}")
	const key = "default/sandbox"
	c.Eventually(func(t *assert.CollectT) { // Admission learns of the class a moment later.
		_, err := c.Cluster.Apply(c.Context(), "{apiVersion: v1, kind: Pod, metadata: {name: sandbox}, spec: {nodeName: sandboxes, runtimeClassName: extra, containers: [{name: c, image: i}]}}")
		assert.NoError(t, err)
	})
	waitWaiting(c, key, "ContainerCreating")

	host := c.Kubelet.Host("sandboxes")
	require.NoError(t, os.WriteFile(host.ConfigFile(), []byte(`version = 2
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.extra]
runtime_type = "io.containerd.runc.v2"
`), 0o600))
	require.NoError(t, host.Restart())
	waitPhase(c, key, corev1.PodRunning)
	WaitFor(c, "sandboxes", func(node *corev1.Node) bool {
		return slices.Contains(node.Status.RuntimeHandlers, corev1.NodeRuntimeHandler{Name: "extra"})
	})
}
