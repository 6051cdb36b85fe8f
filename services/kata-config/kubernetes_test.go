package kataconfig_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/payloads"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
)

// TestWithoutOpenShift runs the real agent, and a stand-in for kata-deploy. It covers fault 19.
func TestWithoutOpenShift(t *testing.T) {
	t.Parallel()
	const shipped, newer = payloads.KataDeploy + "4.1.0", payloads.KataDeploy + "4.2.0"
	capable := []string{"containerd", "crio", "rke2"}
	c := testkit.Start(t, testkit.Options{})
	c.AddNodes(
		simnode.Node{Name: "containerd", Host: simhost.Options{KVM: true}},
		simnode.Node{Name: "crio", Host: simhost.Options{KVM: true, Distribution: simhost.CRIO}},
		simnode.Node{Name: "rke2", Host: simhost.Options{KVM: true, Distribution: simhost.RKE2}},
		simnode.Node{Name: "no-kvm"},
	)
	c.Must(payloads.AddKnown(c.Kubelet))
	c.Must(payloads.Add(c.Kubelet, newer, payloads.Staged))
	assertPayload := func(image string) {
		t.Helper()
		for _, node := range capable {
			version, _ := os.ReadFile(filepath.Join(c.Kubelet.Root(node), payloads.VersionFile))
			assert.Equal(t, image, string(version), node)
			assert.Equal(t, image != "", slices.Contains(c.Kubelet.Host(node).Handlers(), "kata-qemu"), node)
		}
	}

	// Each service that is missing is named.
	c.Install("kata-config")
	applySample(c)
	assert.Contains(t, message(waitInProgress(c, "FeatureGateUnknown", kataconfig.ReasonInstalling)), "feature-gates")
	c.Install("feature-gates")
	waitInProgress(c, "RuntimeRolloutMissing", kataconfig.ReasonInstalling)
	c.Install("runtime-rollout")

	installed := waitInstalled(c, name, capable...)
	assertPayload(shipped)
	assert.Equal(t, []string{"no-kvm"}, installed.Status.KataNodes.Skipped)
	assert.Contains(t, message(installed), "kvm")
	assert.Zero(t, c.Kubelet.Host("no-kvm").Restarts())
	assert.False(t, testkit.Exists[*appsv1.DaemonSet](c, monitor))

	// A release of Shoal with another default payload touches no node.
	c.Settle("runtime-rollout")
	requests := c.Record()
	c.Install("kata-config", "nodePods.defaultImage="+newer)
	editSpec(c, func(spec *kataconfig.Spec) { spec.StartupTaints = []string{"example.com/kata-pending"} })
	waitInstalled(c, name, capable...)
	assertPayload(shipped)
	assert.LessOrEqual(t, len(requests().By(c.User("runtime-rollout")).To("pods").Verb("create")), 1, "only the skipped node is checked again")

	// The user moves it, with a canary pod on each node.
	testkit.Edit(c, name, func(object config) {
		object.Annotations = map[string]string{kataconfig.PayloadImageAnnotation: newer}
		object.Spec.Strategy.Verification = &v1alpha1.Verification{Image: "registry.example.com/canary:1"}
	})
	waitInstalled(c, name, capable...)
	assertPayload(newer)
	startSandbox(c, "app", "rke2")
	testkit.Delete[*corev1.Pod](c, "default/app")
	remove(c, name)
	assertPayload("")

	// Another kata-deploy's rollout, as a CcRuntime's is, sets no label that would give it away.
	c.Apply(`{apiVersion: shoal.dev/v1alpha1, kind: RuntimeRollout, metadata: {name: rival}, spec: {
  nodeSelector: {matchLabels: {example.com/coco: "true"}}, payload: {image: "` + shipped + `"},
  commands: {install: [{name: install, run: [{command: [/usr/bin/kata-deploy, install]}]}], uninstall: [{name: uninstall, run: [{command: [/usr/bin/kata-deploy, cleanup]}]}]},
  handlers: [{name: kata-clh}], runtimeClasses: [{name: kata-clh, handler: kata-clh}]}}`)
	testkit.WaitReason[*v1alpha1.RuntimeRollout](c, "rival", "NoNodes")
	label(c, "containerd", "eks.amazonaws.com/nodegroup", "kata")
	c.ApplyFile("examples/eks.yaml")
	assert.Contains(t, testkit.WaitReason[config](c, "cluster", "PayloadConflict").Message, "RuntimeRollout/rival")
	testkit.Delete[*v1alpha1.RuntimeRollout](c, "rival")
	waitInstalled(c, "cluster", "containerd")
	c.ApplyFile("examples/rke2.yaml")
	waitInstalled(c, "cluster", capable...)
	assertPayload(shipped)

	// The machine-config API may appear later. That moves no KataConfig to it.
	c.Apply(`{apiVersion: shoal.dev/v1alpha1, kind: RuntimeRollout, metadata: {name: early}, spec: {
  nodeSelector: {matchLabels: {example.com/kata: "true"}}, machineConfig: {name: 50-early, pool: early, extensions: [sandboxed-containers]},
  handlers: [{name: kata}], runtimeClasses: [{name: early, handler: kata}]}}`)
	testkit.WaitReason[*v1alpha1.RuntimeRollout](c, "early", "MachineConfigMissing")
	startOperator(c)
	testkit.WaitReason[*v1alpha1.RuntimeRollout](c, "early", "NoNodes")
	assert.Nil(t, testkit.Get[*v1alpha1.RuntimeRollout](c, "kataconfig-cluster").Spec.MachineConfig)
	assert.Empty(t, c.Requests().By(c.User("kata-config"), c.User("runtime-rollout")).Denied())
}
