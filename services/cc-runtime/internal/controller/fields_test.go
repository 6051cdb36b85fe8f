package controller_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/payloads"
	"shoal.dev/shared/testkit/simnode"
)

func TestFieldsThatTheOriginalIgnoredAreHonoured(t *testing.T) {
	p := newPool(t, kvm, kvm).withoutHooks()
	spec, hookImage := &p.object.Spec, "example.com/hook-"+p.name
	spec.NodeSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: metav1.LabelSelectorOpNotIn, Values: p.nodes[1:]},
	}
	p.AddImage(hookImage, map[string]string{"/prepare": "#!/bin/sh\necho \"$1 $GREETING\" >\"${0%/prepare}/out/prepared\"\n"})
	spec.Config.PreInstall = ccruntime.Hook{
		Image: hookImage, Cmd: []string{"/prepare", "well"},
		EnvironmentVariables: []corev1.EnvVar{{Name: "GREETING", ValueFrom: &corev1.EnvVarSource{
			ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: p.name}, Key: "word"},
		}}},
		Volumes:      []corev1.Volume{{Name: "out", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/out"}}}},
		VolumeMounts: []corev1.VolumeMount{{Name: "out", MountPath: "/out"}},
	}
	spec.Config.ImagePullSecret = &corev1.LocalObjectReference{Name: p.name}
	p.create()
	assert.Equal(t, "spec.config names the Secret "+p.name+": create it in the namespace confidential-containers-system or shoal-nodes",
		testkit.WaitStalled[object](p.Cluster, p.name).Message)

	p.Kubelet.Hold(p.nodes[0])
	source, copied := metav1.ObjectMeta{Namespace: originalNamespace, Name: p.name}, nodeNamespace+"/"+p.name
	testkit.Create(p.Cluster, &corev1.Secret{ObjectMeta: source, Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: "{}"}})
	testkit.Create(p.Cluster, &corev1.ConfigMap{ObjectMeta: source, Data: map[string]string{"word": "met"}})
	p.Eventually(func(t *assert.CollectT) {
		pods := testkit.List[*corev1.Pod](p.Cluster, nodeNamespace, v1alpha1.RolloutLabel+"=ccruntime-"+p.name)
		require.Len(t, pods, 1)
		assert.Equal(t, []corev1.LocalObjectReference{{Name: p.name}}, pods[0].Spec.ImagePullSecrets)
	})
	p.Kubelet.Release(p.nodes[0])
	assert.Equal(t, p.nodes[:1], p.ready().Installation.Completed.Nodes)
	prepared, err := os.ReadFile(p.Kubelet.Host(p.nodes[0]).Path("/var/out/prepared"))
	require.NoError(t, err)
	assert.Equal(t, "well met\n", string(prepared))

	rotate := func(rotated string) {
		testkit.Edit(p.Cluster, originalNamespace+"/"+p.name, func(secret *corev1.Secret) { secret.Data[corev1.DockerConfigJsonKey] = []byte(rotated) })
		testkit.WaitFor(p.Cluster, copied, func(secret *corev1.Secret) bool { return string(secret.Data[corev1.DockerConfigJsonKey]) == rotated })
	}
	rotate(`{"auths":{}}`)

	// An expired pull secret can still be replaced once the deletion has begun.
	p.Kubelet.Hold(p.nodes[0])
	testkit.Delete[object](p.Cluster, p.name)
	p.await(func(s ccruntime.Status) bool { return s.Uninstallation.InProgress.Count == 1 })
	rotate(`{"auths":{"example.com":{}}}`)
	p.Kubelet.Release(p.nodes[0])
	assertNothingLeft(p.Cluster, p.name, p.nodes...)
	testkit.WaitGone[*corev1.Secret](p.Cluster, copied)
	testkit.WaitGone[*corev1.ConfigMap](p.Cluster, copied)
	assert.True(t, testkit.Exists[*corev1.Secret](p.Cluster, originalNamespace+"/"+p.name))
}

func TestARefusedCcRuntimeHarmsNothing(t *testing.T) {
	p := newPool(t, kvm).withoutHooks()
	before := p.install()
	restarts := p.Kubelet.Host(p.nodes[0]).Restarts()

	second := p.object.DeepCopy()
	second.Name += "-second"
	second.Spec.Config.RuntimeClasses[0].Name += "-second"
	testkit.Create(p.Cluster, second)
	assert.Contains(t, testkit.WaitReason[object](p.Cluster, second.Name, "PayloadConflict").Message, "CcRuntime/"+p.name+" installs the same payload")
	testkit.Edit(p.Cluster, second.Name, func(o object) {
		o.Spec.NodeSelector.MatchLabels["pool"], o.Spec.Config.RuntimeClasses[0].Name = second.Name, p.class
	})
	assert.Contains(t, testkit.WaitReason[object](p.Cluster, second.Name, "Conflict").Message, p.class)
	testkit.Delete[object](p.Cluster, second.Name)
	assertNothingLeft(p.Cluster, second.Name)

	p.edit(func(spec *ccruntime.Spec) { spec.Config.GuestKernelImage = "example.com/kernel" })
	assert.Contains(t, testkit.WaitReason[object](p.Cluster, p.name, "InvalidSpec").Message, "spec.config.guestKernelImage")
	p.edit(func(spec *ccruntime.Spec) { spec.Config.GuestKernelImage = "" })
	assert.Equal(t, before.Revision, p.ready().Revision)
	assert.Equal(t, restarts, p.Kubelet.Host(p.nodes[0]).Restarts())
	p.startSandbox(p.nodes[0])
}

func TestTheSpecPacesARolloutFromItsFirstNode(t *testing.T) {
	p := newPool(t)
	node, oldHook := p.name+"-tainted", "example.com/old-hook"
	p.Must(payloads.Add(p.Kubelet, oldHook, payloads.OldHook))
	p.object.Spec.Config.PreInstall.Image, p.object.Spec.Config.PostUninstall.Image = oldHook, oldHook
	p.object.Spec.Strategy.Paused, p.object.Spec.StartupTaints = true, []string{"example.com/new"}
	p.create()
	assert.Contains(t, testkit.WaitReason[object](p.Cluster, p.name, "NoNodes").Message, "spec.ccNodeSelector (pool="+p.name+")")

	dedicated := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
	p.AddNodes(simnode.Node{
		Name: node, Labels: map[string]string{"pool": p.name}, Host: kvm,
		Taints: []corev1.Taint{dedicated, {Key: "example.com/new", Effect: corev1.TaintEffectNoSchedule}},
	})
	p.nodes = []string{node}
	p.await(func(s ccruntime.Status) bool {
		return s.Installation.Failed.Count == 1 && strings.Contains(s.Installation.Failed.Nodes[0].Error, "spec.ccTolerations doesn't tolerate the taint dedicated")
	})
	p.edit(func(spec *ccruntime.Spec) {
		spec.Tolerations = []corev1.Toleration{{Key: dedicated.Key, Operator: corev1.TolerationOpExists}}
	})
	testkit.WaitReason[object](p.Cluster, p.name, "Paused")
	assert.Empty(t, installed(p.Cluster, node))

	p.edit(func(spec *ccruntime.Spec) { spec.Strategy.Paused = false })
	p.ready()
	assert.Equal(t, []corev1.Taint{dedicated}, testkit.Get[*corev1.Node](p.Cluster, node).Spec.Taints)
	p.remove()
}
