package kataconfig_test

import (
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"shoal.dev/services/kata-config/facts"
	"shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/conformance"
	"shoal.dev/shared/testkit/simmco"
)

const (
	monitor     = namespace + "/openshift-sandboxed-containers-monitor"
	constraints = "sandboxed-containers-operator-scc"
	poolLabel   = "node-role.kubernetes.io/kata-oc"
)

type pool = *mcfgv1.MachineConfigPool

var workers = []string{"node-1", "node-2", "node-3"}

// openShift is a cluster with a simulated machine-config operator.
type openShift struct {
	*testkit.Cluster
	mco *simmco.Operator
}

func startOperator(c *testkit.Cluster) *simmco.Operator {
	mco, err := simmco.Start(c.Context(), c.Cluster, simmco.Options{})
	c.Must(err)
	c.T.Cleanup(mco.Close)
	return mco
}

// step runs a subtest that begins and ends with no KataConfig, unless an earlier one has failed.
func (o openShift) step(name string, test func(*testing.T, openShift)) {
	if !o.T.Failed() {
		o.Run(name, func(t *testing.T, c *testkit.Cluster) { test(t, openShift{c, o.mco}) })
	}
}

// rebootsFromNow returns a function that counts each node's reboots since this call.
func (o openShift) rebootsFromNow() func() map[string]int {
	before := o.mco.Reboots()
	return func() map[string]int {
		since := map[string]int{}
		for node, count := range o.mco.Reboots() {
			if count > before[node] {
				since[node] = count - before[node]
			}
		}
		return since
	}
}

func (o openShift) waitRemoved(key string) {
	o.T.Helper()
	waitRemoved(o.Cluster, key)
	assert.Empty(o.T, testkit.List[*mcfgv1.MachineConfig](o.Cluster, "", v1alpha1.RolloutLabel))
	assert.False(o.T, testkit.Exists[pool](o.Cluster, translate.Pool))
	assert.Empty(o.T, testkit.List[*mcfgv1.ContainerRuntimeConfig](o.Cluster, "", ""))
	// The original's own go through the garbage collector, if the deletion came before the takeover.
	testkit.WaitGone[*appsv1.DaemonSet](o.Cluster, monitor)
	testkit.WaitGone[*securityv1.SecurityContextConstraints](o.Cluster, constraints)
	for _, node := range testkit.List[*corev1.Node](o.Cluster, "", "") {
		assert.NotContains(o.T, node.Annotations[simmco.CurrentConfig]+node.Annotations[simmco.DesiredConfig], translate.Pool)
	}
}

func (o openShift) remove(key string) {
	o.T.Helper()
	testkit.Delete[config](o.Cluster, key)
	o.waitRemoved(key)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Service{
		Name: "kata-config", Options: testkit.Options{Nodes: 2, Scale: true}, Manifest: bare,
		SetUp: func(c *testkit.Cluster) {
			startOperator(c)
			c.Install("runtime-rollout")
			c.Install("feature-gates")
		},
		Drifts: []conformance.Drift{
			conformance.Deleted[*nodev1.RuntimeClass]("kata"),
			conformance.Edited("kata", func(class *nodev1.RuntimeClass) { class.Overhead = nil }),
			conformance.Deleted[*appsv1.DaemonSet](monitor),
			conformance.Edited(monitor, func(set *appsv1.DaemonSet) { set.Spec.Template.Spec.NodeSelector = nil }),
			conformance.Edited(constraints, func(scc *securityv1.SecurityContextConstraints) {
				scc.SELinuxContext.Type = securityv1.SELinuxStrategyMustRunAs
			}),
			conformance.Edited(translate.Pool, func(pool pool) { delete(pool.Labels, mcfgv1.KubeletConfigRoleLabelPrefix+translate.Pool) }),
		},
	})
}

func TestOpenShift(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, testkit.Options{Nodes: len(workers), Scale: true})
	o := openShift{c, startOperator(c)}

	o.step("takeover reboots no node", takeover)
	o.step("a deletion that the original began", deletedUnderTheOriginal)
	o.step("the CRD is deleted before the takeover", definitionDeletedUnderTheOriginal)
	o.step("the sample is applied, edited and deleted", lifecycle)
	o.step("fault 8: a stuck install can be cancelled", cancelStuckInstall)
	o.step("fault 17: pauses are reported, and reach the pool", pauses)
	o.step("fault 13: gates", gates)
	o.step("takeover from DaemonSet mode", takeoverFromDaemonSets)
	o.step("fault 17: a converged cluster with a third pool and a layered image", converged)

	assert.Empty(t, c.Requests().By(c.User("kata-config"), c.User("runtime-rollout")).Denied())
}

func lifecycle(t *testing.T, o openShift) {
	c, reboots := o.Cluster, o.rebootsFromNow()
	o.mco.Hold(simmco.AllNodes)
	applySample(c)
	installing := testkit.WaitFor(c, name, func(object config) bool {
		return len(object.Status.KataNodes.Installing) == 1 && len(object.Status.KataNodes.WaitingToInstall) == 2
	})
	assert.Equal(t, kataconfig.ReasonInstalling, cluster.Condition(installing, kataconfig.ConditionInProgress).Reason)
	assert.Empty(t, testkit.List[*corev1.Node](c, "", v1alpha1.HandlerLabel("kata")))
	o.mco.Release(simmco.AllNodes)
	installed := waitInstalled(c, name, workers...)
	assert.Equal(t, kataconfig.ConditionInProgress, installed.Status.Conditions[0].Type)
	assert.Equal(t, map[string]int{"node-1": 1, "node-2": 1, "node-3": 1}, reboots())
	assert.Equal(t, []string{"sandboxed-containers"}, testkit.Get[*mcfgv1.MachineConfig](c, translate.ExtensionConfig).Spec.Extensions)
	assert.Nil(t, testkit.Get[pool](c, translate.Pool).Spec.MaxUnavailable, "the pool's own default is one node")
	assert.Empty(t, testkit.List[*mcfgv1.ContainerRuntimeConfig](c, "", ""))
	testkit.WaitFor(c, monitor, func(set *appsv1.DaemonSet) bool { return set.Status.NumberReady == 3 })

	// The engine has its own watches for this installer, and repeats nothing either.
	c.Settle("runtime-rollout")
	requests := c.Record()
	c.StopService("runtime-rollout")
	c.StartService("runtime-rollout")
	testkit.Delete[*nodev1.RuntimeClass](c, "kata")
	testkit.WaitFor(c, "kata", func(*nodev1.RuntimeClass) bool { return true })
	c.Settle("runtime-rollout")
	assert.Empty(t, requests().By(c.User("runtime-rollout")).Writes().Except("leases", "runtimeclasses"))

	api, err := kit.Connect(c.Config, "test")
	require.NoError(t, err)
	previewed, err := facts.Preview(c.Context(), api, installed)
	require.NoError(t, err)
	assert.Equal(t, testkit.Get[*v1alpha1.RuntimeRollout](c, "kataconfig-"+name).Spec.Runtime, previewed.Runtime)

	// A second KataConfig, even one that was copied with its finalizer.
	c.Apply("{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: a-copy, finalizers: [" + kataconfig.Finalizer + "]}, spec: {logLevel: debug}}")
	assert.Contains(t, testkit.WaitStalled[config](c, "a-copy").Message, name)
	testkit.Delete[config](c, "a-copy")
	testkit.WaitGone[config](c, "a-copy")

	editSpec(c, func(spec *kataconfig.Spec) { spec.LogLevel = "verbose" })
	assert.Contains(t, message(waitInProgress(c, "InvalidSpec", kataconfig.ReasonFailed)), `spec.logLevel: Unsupported value: "verbose"`)
	editSpec(c, func(spec *kataconfig.Spec) { spec.LogLevel, spec.Strategy.Drain = "debug", &v1alpha1.Drain{} })
	assert.Contains(t, message(waitInProgress(c, "InvalidSpec", kataconfig.ReasonFailed)), "spec.strategy.drain")
	editSpec(c, func(spec *kataconfig.Spec) { spec.LogLevel, spec.Strategy.Drain, spec.EnablePeerPods = "", nil, true })
	waitInProgress(c, "PeerPodsUnavailable", kataconfig.ReasonUpdating)
	assert.Equal(t, map[string]int{"node-1": 1, "node-2": 1, "node-3": 1}, reboots(), "none of that reached a node")

	editSpec(c, func(spec *kataconfig.Spec) { spec.LogLevel, spec.EnablePeerPods = " Debug", false })
	waitInstalled(c, name, workers...)
	assert.Equal(t, map[string]int{"node-1": 2, "node-2": 2, "node-3": 2}, reboots())
	assert.Equal(t, "debug", testkit.Get[*mcfgv1.ContainerRuntimeConfig](c, "kata-crio-config").Spec.ContainerRuntimeConfig.LogLevel)

	// A deselected node keeps Kata for as long as it has a sandbox.
	startSandbox(c, "first", "node-3")
	label(c, "node-1", kataconfig.EligibleLabel, "true")
	editSpec(c, func(spec *kataconfig.Spec) { spec.CheckNodeEligibility = true })
	assert.Contains(t, message(waitInProgress(c, "WaitingForSandboxes", kataconfig.ReasonUpdating)), "default/first")
	testkit.WaitFor(c, name, func(object config) bool {
		return assert.ObjectsAreEqual([]string{"node-3"}, object.Status.KataNodes.WaitingToUninstall) && len(object.Status.KataNodes.Uninstalling) == 0
	})
	labels := testkit.Get[*corev1.Node](c, "node-3").Labels
	assert.Contains(t, labels, poolLabel)
	assert.NotContains(t, labels, v1alpha1.HandlerLabel("kata"))
	testkit.Delete[*corev1.Pod](c, "default/first")
	waitInstalled(c, name, "node-1")

	// Fault 8: only live pods hold up a deletion, and they are named.
	startSandbox(c, "live", "node-1")
	c.Apply("{apiVersion: v1, kind: Pod, metadata: {name: finished}, spec: {runtimeClassName: kata, restartPolicy: Never, containers: [{name: app, image: registry.example.com/app:1}]}}")
	testkit.WaitFor(c, "default/finished", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
	testkit.Delete[config](c, name)
	assert.Equal(t, "node node-1: waiting for default/live", message(waitInProgress(c, "WaitingForSandboxes", kataconfig.ReasonBlocked)))
	testkit.Delete[*corev1.Pod](c, "default/live")
	o.waitRemoved(name)
	assert.Equal(t, map[string]int{"node-1": 3, "node-2": 3, "node-3": 3}, reboots())
}

func cancelStuckInstall(t *testing.T, o openShift) {
	c, reboots := o.Cluster, o.rebootsFromNow()
	for _, node := range workers {
		o.mco.Degrade(node, "no space left on device")
		defer o.mco.Degrade(node, "")
	}
	c.Apply("{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: " + name + "}, spec: {enablePeerPods: true}}")
	assert.Regexp(t, "node node-.: no space left on device", message(waitInProgress(c, "NodesFailed", kataconfig.ReasonFailed)))
	testkit.WaitFor(c, name, func(object config) bool { return len(object.Status.KataNodes.FailedToInstall) == 1 })

	editSpec(c, func(spec *kataconfig.Spec) { spec.LogLevel = "not even valid" })
	o.remove(name)
	assert.Empty(t, reboots())
}

func pauses(t *testing.T, o openShift) {
	c, reboots := o.Cluster, o.rebootsFromNow()
	c.ApplyFile("examples/openshift.yaml")
	testkit.WaitReason[config](c, "cluster", "NoNodes")
	assert.Equal(t, intstr.FromInt32(2), *testkit.Get[pool](c, translate.Pool).Spec.MaxUnavailable)

	testkit.Edit(c, "cluster", func(object config) { object.Spec.Strategy.Paused = true })
	testkit.WaitFor(c, translate.Pool, func(pool pool) bool { return pool.Spec.Paused })
	label(c, "node-2", "example.com/kata", "true")
	testkit.WaitReason[config](c, "cluster", "Paused")
	testkit.Edit(c, "cluster", func(object config) { object.Spec.Strategy = v1alpha1.Strategy{} })
	waitInstalled(c, "cluster", "node-2")
	assert.Nil(t, testkit.Get[pool](c, translate.Pool).Spec.MaxUnavailable)

	// An administrator's own pause is left alone.
	testkit.Edit(c, translate.Pool, func(pool pool) { pool.Spec.Paused = true })
	label(c, "node-3", "example.com/kata", "true")
	assert.Contains(t, testkit.WaitReason[config](c, "cluster", "PoolPaused").Message, "MachineConfigPool kata-oc is paused")
	assert.False(t, testkit.Get[config](c, "cluster").Status.WaitingForMcoToStart)
	assert.Equal(t, map[string]int{"node-2": 1}, reboots())
	testkit.Edit(c, translate.Pool, func(pool pool) { pool.Spec.Paused = false })
	waitInstalled(c, "cluster", "node-2", "node-3")

	c.Apply("{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: broken, labels: {machineconfiguration.openshift.io/role: kata-oc}}, spec: {extensions: [nothing]}}")
	assert.Contains(t, testkit.WaitReason[config](c, "cluster", "PoolDegraded").Message, "no extension nothing")
	testkit.Delete[*mcfgv1.MachineConfig](c, "broken")
	waitInstalled(c, "cluster", "node-2", "node-3")
	o.remove("cluster")
}

func gates(t *testing.T, o openShift) {
	c := o.Cluster
	waitGates := func(reason, text string) {
		t.Helper()
		c.Eventually(func(t *assert.CollectT) {
			condition := cluster.Condition(testkit.Get[config](c, name), kataconfig.ConditionFeatureGates)
			require.NotNil(t, condition)
			assert.Equal(t, reason, condition.Reason)
			assert.Contains(t, condition.Message, text)
		})
	}
	// Gates that are applied along with the KataConfig count, however late they are published.
	testkit.WaitReady[*v1alpha1.FeatureSet](c, v1alpha1.FeatureSetName)
	c.StopService("feature-gates")
	setGates(c, "deploymentMode: sideways")
	c.Apply(bare)
	waitInProgress(c, "FeatureGatesOutdated", kataconfig.ReasonInstalling)
	c.StartService("feature-gates")
	waitInProgress(c, "FeatureGateUnknown", kataconfig.ReasonInstalling)
	assert.Empty(t, testkit.List[*v1alpha1.RuntimeRollout](c, "", ""))

	setGates(c, "layeredImageDeploymnt: 'true'")
	waitInstalled(c, name, workers...)
	waitGates("NotUnderstood", "the nearest is layeredImageDeployment")

	reboots := o.rebootsFromNow()
	setGates(c, "layeredImageDeployment: 'true', deploymentMode: DaemonSet")
	waitGates("WithoutEffect", "deploymentMode is DaemonSet, but the machine-config operator installed Kata")
	waitGates("WithoutEffect", "layeredImageDeployment is true, but Kata comes from MachineConfig "+translate.ExtensionConfig)
	setGates(c, "")
	waitGates("Applied", "deploymentMode=DaemonSetFallback, layeredImageDeployment=false, confidential=false")
	waitInstalled(c, name, workers...)
	assert.Empty(t, reboots())
	o.remove(name)
}

func converged(t *testing.T, o openShift) {
	c := o.Cluster
	c.Apply(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: infra}, spec: {
  nodeSelector: {matchLabels: {node-role.kubernetes.io/infra: ""}}, machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}}}`)
	label(c, "node-1", v1alpha1.RoleLabel("master"), "")
	label(c, "node-2", v1alpha1.RoleLabel("master"), "")
	label(c, "node-3", v1alpha1.RoleLabel("infra"), "")
	for name, nodes := range map[string]int32{"master": 2, "infra": 1, "worker": 0} {
		testkit.WaitFor(c, name, func(pool pool) bool {
			return pool.Status.MachineCount == nodes && pool.Status.UpdatedMachineCount == nodes
		})
	}
	setGates(c, "layeredImageDeployment: 'true'")
	testkit.WaitFor(c, v1alpha1.FeatureSetName, func(set *v1alpha1.FeatureSet) bool {
		return set.Gate(v1alpha1.GateLayeredImageDeployment).Value == "true"
	})
	reboots := o.rebootsFromNow()

	testkit.Create(c, &kataconfig.KataConfig{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kataconfig.Spec{
		KataConfigPoolSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"matches": "nothing"}}, Strategy: v1alpha1.Strategy{Paused: true},
	}})
	waitInProgress(c, "LayeredImageMissing", kataconfig.ReasonFailed)
	if sample := upstream("configmaps/layered-image-deploy-cm.yaml"); sample != "" {
		c.ApplyFile(sample)
	} else {
		c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: layered-image-deploy-cm, namespace: " + namespace + "}, data: {osImageURL: 'registry.example.com/os:1', kernelArguments: kvm_intel.tdx=1}}")
	}
	waitInProgress(c, "Paused", kataconfig.ReasonInstalling)
	assert.True(t, testkit.Get[pool](c, "master").Spec.Paused)
	editSpec(c, func(spec *kataconfig.Spec) { spec.Strategy.Paused = false })
	assert.Contains(t, message(waitInstalled(c, name, "node-1", "node-2")), "no effect on a converged cluster")
	image := testkit.Get[*mcfgv1.MachineConfig](c, translate.ImageConfig)
	assert.Equal(t, "master", image.Labels[mcfgv1.MachineConfigRoleLabelKey])
	assert.Equal(t, []string{"kvm_intel.tdx=1"}, image.Spec.KernelArguments)
	assert.False(t, testkit.Exists[pool](c, translate.Pool))

	testkit.Edit(c, namespace+"/"+translate.LayeredImageMap, func(m *corev1.ConfigMap) { m.Data = map[string]string{"osImageURL": "registry.example.com/os:2"} })
	c.Eventually(func(t *assert.CollectT) { assert.Equal(t, map[string]int{"node-1": 2, "node-2": 2}, reboots()) })
	assert.Empty(t, testkit.Get[*mcfgv1.MachineConfig](c, translate.ImageConfig).Spec.KernelArguments)
	waitInstalled(c, name, "node-1", "node-2")

	// One MachineConfig serves all of them, so one sandbox holds it for all.
	startSandbox(c, "last", "node-2")
	testkit.Delete[config](c, name)
	waitInProgress(c, "WaitingForSandboxes", kataconfig.ReasonBlocked)
	assert.True(t, testkit.Exists[*mcfgv1.MachineConfig](c, translate.ImageConfig))
	testkit.Delete[*corev1.Pod](c, "default/last")
	o.waitRemoved(name)
	c.Eventually(func(t *assert.CollectT) { assert.Equal(t, map[string]int{"node-1": 3, "node-2": 3}, reboots()) })
	assert.Equal(t, map[string]string{mcfgv1.KubeletConfigRoleLabelPrefix + "master": ""}, testkit.Get[pool](c, "master").Labels)
}
