package controller_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/payloads"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
)

func TestEveryEditIsRolledOutAndEachNodeShowsItsVersion(t *testing.T) {
	p := newPool(t, kvm, kvm)
	first := p.install()
	assert.Equal(t, p.class, first.RuntimeClass)
	assert.Equal(t, ccruntime.Completed{Count: 2, Nodes: p.nodes}, first.Installation.Completed)
	assert.Zero(t, first.Upgrade)
	assert.FileExists(t, p.Kubelet.Host(p.nodes[0]).Path(payloads.HookFile))

	const next = payloads.KataDeploy + "3.25.0"
	p.Kubelet.Hold(p.nodes...)
	p.edit(func(spec *ccruntime.Spec) {
		spec.Config.PayloadImage = next
		spec.Config.RuntimeClasses = append(spec.Config.RuntimeClasses, ccruntime.RuntimeClass{Name: p.class + "-b"})
	})
	during := p.await(func(s ccruntime.Status) bool {
		return s.Upgrade.InProgress.Count == 2 && s.Installation.InProgress.Count > 0
	})
	assert.Zero(t, during.Installation.Completed)
	assert.Equal(t, 1, during.Installation.InProgress.Count, "one node goes first")
	p.Kubelet.Release(p.nodes...)

	after := p.ready()
	assert.Equal(t, ccruntime.Upgrade{Revision: after.Revision, Results: ccruntime.Results{Completed: first.Installation.Completed}}, after.Upgrade)
	assert.Equal(t, []v1alpha1.RevisionCount{{Revision: after.Revision, Image: next, Nodes: 2}}, after.Revisions)
	for _, node := range p.nodes {
		assert.Equal(t, next, installed(p.Cluster, node))
		assert.Contains(t, p.Kubelet.Host(node).Handlers(), p.class+"-b")
		assert.Equal(t, after.Revision, testkit.Get[*corev1.Node](p.Cluster, node).Labels[v1alpha1.RevisionLabelPrefix+after.Rollout])
	}
	p.remove()
}

func TestAnUnchangedManifestWorksWithEachGenerationOfKataDeploy(t *testing.T) {
	for _, version := range []string{"3.25.0", "3.29.0", "4.1.0"} {
		t.Run(version, func(t *testing.T) {
			p := newPool(t, kvm).withoutHooks()
			p.object.Spec.Config.PayloadImage = payloads.KataDeploy + version
			p.install()
			assert.Equal(t, payloads.KataDeploy+version, installed(p.Cluster, p.nodes[0]))
			assert.Equal(t, []string{p.class, "runc"}, p.Kubelet.Host(p.nodes[0]).Handlers())
			p.remove()
		})
	}
}

func TestABrokenPayloadIsUndoneOnOneNodeAndReported(t *testing.T) {
	p := newPool(t, kvm, kvm).withoutHooks()
	p.install()
	restarts := map[string]int{}
	for _, node := range p.nodes {
		restarts[node] = p.Kubelet.Host(node).Restarts()
	}

	const brokenImage = payloads.KataDeploy + "3.23.1"
	p.Must(payloads.Add(p.Kubelet, brokenImage, payloads.Broken))
	p.setImage(brokenImage)
	assert.Equal(t, "Halted", testkit.WaitStalled[object](p.Cluster, p.name).Reason)
	status := p.await(func(s ccruntime.Status) bool { return s.Upgrade.Failed.Count > 0 })
	require.Len(t, status.Installation.Failed.Nodes, 1)
	failed := status.Installation.Failed.Nodes[0]
	assert.NotEmpty(t, failed.Error)
	assert.Equal(t, status.Installation.Failed, status.Upgrade.Failed)
	for _, node := range p.nodes {
		assert.Contains(t, p.Kubelet.Host(node).Handlers(), p.class)
		assert.Equal(t, node == failed.Name, p.Kubelet.Host(node).Restarts() > restarts[node], node)
	}

	p.Must(payloads.Add(p.Kubelet, brokenImage, payloads.Script))
	testkit.Edit(p.Cluster, p.name, func(o object) { o.Annotations = map[string]string{v1alpha1.RetryAnnotation: "1"} })
	assert.Zero(t, p.ready().Installation.Failed)
}

func TestDeletingAnInstallerPodUninstallsNothing(t *testing.T) {
	p := newPool(t, kvm).withoutHooks()
	// This generation uninstalls on SIGTERM.
	p.object.Spec.Config.PayloadImage = payloads.KataDeploy + "3.29.0"
	p.create()
	testkit.WaitFor(p.Cluster, p.nodes[0], func(node *corev1.Node) bool { return node.Labels["katacontainers.io/kata-runtime"] == "true" })
	// The agent waits ten seconds before it takes this payload for idle.
	pods := testkit.List[*corev1.Pod](p.Cluster, nodeNamespace, v1alpha1.RolloutLabel+"=ccruntime-"+p.name)
	require.Len(t, pods, 1)
	assert.Nil(t, pods[0].Spec.Containers[0].Lifecycle)
	p.Must(p.Delete(p.Context(), pods[0]))
	p.ready()
	assert.NotEmpty(t, installed(p.Cluster, p.nodes[0]))
	assert.Contains(t, p.Kubelet.Host(p.nodes[0]).Handlers(), p.class)
	assert.Equal(t, "true", testkit.Get[*corev1.Node](p.Cluster, p.nodes[0]).Labels["katacontainers.io/kata-runtime"])
}

func TestAStaleBackupCostsNoLaterSetting(t *testing.T) {
	p := newPool(t, simhost.Options{KVM: true, Version: "1.7.28"}).withoutHooks()
	p.install()
	host := p.Kubelet.Host(p.nodes[0])
	const later = `
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"
`
	require.NoError(t, os.WriteFile(host.ConfigFile(), []byte(configOf(p.Cluster, p.nodes[0])+later), 0o644))
	require.NoError(t, host.Restart())

	p.remove()
	assert.Equal(t, []string{"nvidia", "runc"}, host.Handlers())
	assert.Contains(t, configOf(p.Cluster, p.nodes[0]), "/etc/containerd/certs.d")
}

func TestStatusFollowsLiveNodes(t *testing.T) {
	p := newPool(t, kvm, kvm, kvm).withoutHooks()
	p.install()
	stays, deselected, vanishes := p.nodes[0], p.nodes[1], p.nodes[2]
	p.Must(p.Kubelet.RemoveNode(p.Context(), vanishes))
	p.Kubelet.Hold(deselected)
	testkit.Edit(p.Cluster, deselected, func(node *corev1.Node) { delete(node.Labels, "pool") })
	p.await(func(s ccruntime.Status) bool {
		return slices.Equal(s.Uninstallation.InProgress.Nodes, []string{deselected})
	})
	p.Kubelet.Release(deselected)

	status := p.await(func(s ccruntime.Status) bool { return s.Uninstallation.Completed.Count > 0 && s.TotalNodesCount == 1 })
	assert.Equal(t, []string{deselected}, status.Uninstallation.Completed.Nodes)
	assert.Equal(t, []string{stays}, status.Installation.Completed.Nodes)
	assert.Empty(t, installed(p.Cluster, deselected))
	assert.True(t, testkit.Exists[*nodev1.RuntimeClass](p.Cluster, p.class), "one node's clean-up leaves the class to the rest")
	p.startSandbox(stays)
}

func TestUpgradeAndDeletionWaitVisiblyForLivePods(t *testing.T) {
	p := newPool(t, kvm, kvm).withoutHooks()
	p.install()
	busy, old := p.nodes[0], p.object.Spec.Config.PayloadImage
	pod := p.startSandbox(busy)
	namesPod := func(s ccruntime.Status) bool {
		return slices.ContainsFunc(s.Conditions, func(c metav1.Condition) bool {
			return c.Reason == "WaitingForSandboxes" && strings.Contains(c.Message, pod)
		})
	}

	p.setImage(payloads.KataDeploy + "3.24.0")
	p.await(namesPod)
	testkit.Delete[object](p.Cluster, p.name)
	status := p.await(func(s ccruntime.Status) bool { return namesPod(s) && s.Uninstallation.Completed.Count == 1 })
	assert.Equal(t, []string{busy}, status.Uninstallation.InProgress.Nodes)
	assert.Equal(t, 2, status.TotalNodesCount)
	assert.Equal(t, old, installed(p.Cluster, busy))

	p.edit(func(spec *ccruntime.Spec) {
		spec.Strategy.Drain = &v1alpha1.Drain{Pods: v1alpha1.DrainSandboxed, Force: true}
	})
	assertNothingLeft(p.Cluster, p.name, p.nodes...)
	assert.False(t, testkit.Exists[*corev1.Pod](p.Cluster, pod))
}

func TestDeletionMidInstallOutlastsAVanishedNode(t *testing.T) {
	p := newPool(t, kvm, kvm)
	p.Kubelet.Hold(p.nodes[1])
	p.create()
	p.await(func(s ccruntime.Status) bool { return slices.Contains(s.Installation.InProgress.Nodes, p.nodes[1]) })
	assert.Contains(t, testkit.Get[object](p.Cluster, p.name).Finalizers, ccruntime.Finalizer)

	testkit.Delete[object](p.Cluster, p.name)
	p.Must(p.Kubelet.RemoveNode(p.Context(), p.nodes[1]))
	assertNothingLeft(p.Cluster, p.name, p.nodes[0])
}

func TestNodesAreCheckedForVirtualizationAndProvedByACanary(t *testing.T) {
	p := newPool(t, simhost.Options{}, kvm).withoutHooks()
	canary := "example.com/canary-" + p.name
	p.Kubelet.SetBehavior(canary, simnode.Behavior{Play: simnode.Exit(1, "the VM didn't boot")})
	p.object.Spec.Strategy.Verification = &v1alpha1.Verification{Image: canary}
	p.create()
	assert.Contains(t, testkit.WaitStalled[object](p.Cluster, p.name).Message, "the VM didn't boot")
	assert.Zero(t, testkit.Get[object](p.Cluster, p.name).Status.Installation.Completed, "a done label is no proof")

	p.Kubelet.SetBehavior(canary, simnode.Behavior{})
	testkit.Edit(p.Cluster, p.name, func(o object) { o.Annotations = map[string]string{v1alpha1.RetryAnnotation: "1"} })
	status := p.ready()
	assert.Equal(t, p.nodes[1:], status.Installation.Completed.Nodes)
	require.Len(t, status.Installation.Failed.Nodes, 1)
	assert.Contains(t, status.Installation.Failed.Nodes[0].Error, "/dev/kvm")
	assert.Empty(t, installed(p.Cluster, p.nodes[0]))
}

func TestOneCcRuntimeServesNodesOfDifferentDistributions(t *testing.T) {
	p := newPool(t, kvm, simhost.Options{KVM: true, Distribution: simhost.K3s}, simhost.Options{KVM: true, Distribution: simhost.CRIO}).withoutHooks()
	config := &p.object.Spec.Config
	config.PayloadImage, config.InstallerVolumes, config.InstallerVolumeMounts = payloads.KataDeploy+"4.1.0", nil, nil
	assert.Equal(t, p.nodes, p.install().Installation.Completed.Nodes)
	for _, node := range p.nodes {
		assert.Contains(t, p.Kubelet.Host(node).Handlers(), p.class)
	}
	p.remove()
}
