package kataconfig_test

import (
	"os"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
)

const originalLease = "290f4947.kataconfiguration.openshift.io"

// originalBundle stands for the original's CRD where that isn't at hand, and for the objects that the chart takes over.
const originalBundle = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kataconfigs.kataconfiguration.openshift.io}
spec:
  group: kataconfiguration.openshift.io
  names: {kind: KataConfig, plural: kataconfigs}
  scope: Cluster
  versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: ` + namespace + `}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: monitor, namespace: ` + namespace + `}}
`

// installAsTheOriginal leaves the cluster as the original would, for a KataConfig that Shoal must not see yet.
func installAsTheOriginal(o openShift) {
	c := o.Cluster
	object := c.Apply("{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: " + name + ", finalizers: [" + kataconfig.Finalizer + "]}, spec: {logLevel: debug}}")[0]
	made, err := os.ReadFile("testdata/original.yaml")
	c.Must(err)
	c.Apply(strings.ReplaceAll(string(made), "uid: UID", "uid: "+string(object.GetUID())))
	for _, node := range workers {
		label(c, node, poolLabel, "")
	}
	testkit.WaitFor(c, translate.Pool, func(pool pool) bool {
		return pool.Status.UpdatedMachineCount == 3 && len(pool.Status.Configuration.Source) == 3
	})
}

func holdLease(c *testkit.Cluster) {
	testkit.Create(c, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: originalLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("original"), LeaseDurationSeconds: new(int32(3600)), RenewTime: &metav1.MicroTime{Time: time.Now()}},
	})
}

// awaitLease lets a Shoal that already runs see the Lease before the original's objects come.
func awaitLease(c *testkit.Cluster) {
	holdLease(c)
	c.Apply("{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: probe}, spec: {logLevel: invalid}}")
	testkit.WaitReason[config](c, "probe", "OriginalRunning")
	testkit.Delete[config](c, "probe")
}

func releaseLease(c *testkit.Cluster) {
	testkit.Delete[*coordinationv1.Lease](c, namespace+"/"+originalLease)
}

func takeover(t *testing.T, o openShift) {
	c := o.Cluster
	c.Apply(originalBundle)
	if definition := upstream("crds/kataconfiguration.openshift.io_kataconfigs.yaml"); definition != "" {
		c.ApplyFile(definition)
	}
	holdLease(c)
	installAsTheOriginal(o)
	startSandbox(c, "survivor", "node-2")
	adopted := func() []cluster.Object {
		return []cluster.Object{
			testkit.Get[*mcfgv1.MachineConfig](c, translate.ExtensionConfig), testkit.Get[pool](c, translate.Pool),
			testkit.Get[*mcfgv1.ContainerRuntimeConfig](c, "kata-crio-config"), testkit.Get[*nodev1.RuntimeClass](c, "kata"),
			testkit.Get[*securityv1.SecurityContextConstraints](c, constraints), testkit.Get[*appsv1.DaemonSet](c, monitor),
		}
	}
	before, reboots, requests := adopted(), o.rebootsFromNow(), c.Record()

	c.Install("runtime-rollout")
	c.Install("feature-gates")
	c.Install("kata-config", "--take-ownership", "--force-conflicts")
	testkit.WaitReason[config](c, name, "OriginalRunning")
	assert.Empty(t, requests().By(c.User("kata-config")).Writes().Except("leases", "events", "kataconfigs/status"))

	releaseLease(c)
	waitInstalled(c, name, workers...)
	for i, object := range adopted() {
		assert.Equal(t, before[i].GetUID(), object.GetUID(), object.GetName())
		assert.NotEmpty(t, object.GetLabels()[v1alpha1.ManagedByLabel], object.GetName())
		assert.Empty(t, object.GetOwnerReferences(), object.GetName())
		assert.Empty(t, object.GetFinalizers(), object.GetName())
	}
	was := before[0].(*mcfgv1.MachineConfig).Spec
	was.KernelArguments = []string{}
	assert.Equal(t, was, testkit.Get[*mcfgv1.MachineConfig](c, translate.ExtensionConfig).Spec)
	assert.Equal(t, before[1].(pool).Spec.Configuration, testkit.Get[pool](c, translate.Pool).Spec.Configuration)
	assert.Empty(t, reboots())
	assert.Equal(t, map[string]string{v1alpha1.HandlerLabel("kata"): "true"}, testkit.Get[*nodev1.RuntimeClass](c, "kata").Scheduling.NodeSelector)

	// The original's pod holds its node as one of Shoal's would.
	testkit.Delete[config](c, name)
	assert.Contains(t, message(waitInProgress(c, "WaitingForSandboxes", kataconfig.ReasonBlocked)), "default/survivor")
	testkit.Delete[*corev1.Pod](c, "default/survivor")
	o.waitRemoved(name)
}

func deletedUnderTheOriginal(t *testing.T, o openShift) {
	awaitLease(o.Cluster)
	installAsTheOriginal(o)
	reboots := o.rebootsFromNow()
	testkit.Delete[config](o.Cluster, name)
	releaseLease(o.Cluster)
	o.waitRemoved(name)
	assert.Equal(t, map[string]int{"node-1": 1, "node-2": 1, "node-3": 1}, reboots())
}

func definitionDeletedUnderTheOriginal(t *testing.T, o openShift) {
	c := o.Cluster
	awaitLease(c)
	installAsTheOriginal(o)
	reboots := o.rebootsFromNow()
	definition := &unstructured.Unstructured{}
	definition.SetAPIVersion("apiextensions.k8s.io/v1")
	definition.SetKind("CustomResourceDefinition")
	definition.SetName("kataconfigs." + kataconfig.GroupVersion.Group)
	definitions, err := c.Resource(definition)
	c.Must(err)
	c.Must(definitions.Delete(c.Context(), definition.GetName(), metav1.DeleteOptions{}))
	testkit.WaitFor(c, name, func(object config) bool { return object.DeletionTimestamp != nil })
	releaseLease(c)
	c.Eventually(func(t *assert.CollectT) {
		_, err := definitions.Get(c.Context(), definition.GetName(), metav1.GetOptions{})
		assert.ErrorContains(t, err, "not found")
	})

	kept := testkit.WaitReady[*v1alpha1.RuntimeRollout](c, "kataconfig-"+name)
	assert.Equal(t, "debug", kept.Spec.MachineConfig.Logging.Level)
	assert.False(t, testkit.Get[pool](c, translate.Pool).Spec.Paused)
	c.Install("kata-config")
	c.Apply("{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: " + name + "}, spec: {logLevel: debug}}")
	waitInstalled(c, name, workers...)
	assert.Empty(t, reboots())
	o.remove(name)
}

func takeoverFromDaemonSets(t *testing.T, o openShift) {
	c := o.Cluster
	awaitLease(c)
	c.Apply(bare + `
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: osc-rpm-install, namespace: ` + namespace + `}
spec:
  selector: {matchLabels: {name: osc-rpm-install}}
  template:
    metadata: {labels: {name: osc-rpm-install}}
    spec:
      containers: [{name: kata-install, image: "registry.example.com/osc-daemonset:1", command: [/scripts/osc-kata-install.sh], args: [install]}]
`)
	for _, node := range workers {
		label(c, node, poolLabel, "")
		label(c, node, translate.ProgressLabel, "installed")
	}
	c.Settle("kata-config")
	requests := c.Record()
	releaseLease(c)
	waitInstalled(c, name, workers...)
	assert.False(t, testkit.Exists[*appsv1.DaemonSet](c, namespace+"/osc-rpm-install"))
	assert.Len(t, requests().By(c.User("runtime-rollout")).To("pods").Verb("create"), 3, "one check for each node")
	assert.Len(t, testkit.List[*corev1.Node](c, "", translate.ProgressLabel+"=installed"), 3, "an install would have cleared the label")

	label(c, "node-2", translate.ProgressLabel, "waiting_for_reboot")
	rebooting := testkit.WaitFor(c, name, func(object config) bool { return cluster.Condition(object, kataconfig.ConditionRebootRequired) != nil })
	assert.Equal(t, []string{"node-2"}, rebooting.Status.KataNodes.WaitingForReboot)
	label(c, "node-2", translate.ProgressLabel, "installed")
	testkit.WaitFor(c, name, func(object config) bool { return cluster.Condition(object, kataconfig.ConditionRebootRequired) == nil })
	o.remove(name)
}
