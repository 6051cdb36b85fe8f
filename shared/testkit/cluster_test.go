package testkit

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/controlplane"
)

func TestEmbeddedCluster(t *testing.T) {
	// Containers whose command is /sh run this machine's shell, as if it were a Shoal command.
	c := Start(t, Options{Nodes: 1, Binaries: map[string]string{"sh": "/bin/sh"}})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *Cluster)
	}{
		{"a pod gets its files and environment", testPodInputs},
		{"a pod follows its ConfigMap", testLiveVolume},
		{"pods stop and restart", testPodEndings},
		{"images behave as told", testBehaviors},
		{"a sandbox needs its handler", testSandbox},
		{"nodes come, break and go", testNodes},
		{"a dead runtime makes its node NotReady", testDeadRuntime},
		{"admission is real", testAdmission},
		{"garbage of a new kind is collected", testGarbageCollection},
		{"a service runs from its chart", testService},
		{"a folder holds one cluster", testFolderInUse},
		{"the API server comes back", testOutage},
	} {
		c.Run(test.name, test.run)
	}
}

func testAdmission(t *testing.T, c *Cluster) {
	requests := c.Record()
	_, err := c.Cluster.Apply(c.Context(), "{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, dtaa: {}}")
	assert.ErrorContains(t, err, "dtaa")

	c.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: baseline}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: strict}, spec: {hard: {pods: 0}}}`)
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: strict}, spec: {hostPID: %t, containers: [{name: c, image: i}]}}"
	for hostPID, refusal := range map[bool]string{true: "PodSecurity", false: "exceeded quota"} {
		c.Eventually(func(t *assert.CollectT) {
			_, err := c.Cluster.Apply(c.Context(), fmt.Sprintf(pod, hostPID))
			assert.ErrorContains(t, err, refusal)
		})
	}
	assert.NotEmpty(t, requests().By(controlplane.Admin).Writes().To("pods"))
	assert.Empty(t, requests().Denied(), "admission is not RBAC")

	config := c.ControlPlane.Config(controlplane.Admin)
	config.Impersonate.UserName = audit.ServiceAccount("strict", "default")
	_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("").Watch(c.Context(), metav1.ListOptions{})
	assert.ErrorContains(t, err, "forbidden")
	c.Eventually(func(t *assert.CollectT) { assert.Len(t, requests().Denied().Verb("watch").To("secrets"), 1) })
}

func testGarbageCollection(_ *testing.T, c *Cluster) {
	c.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: owners.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Owner, plural: owners}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
	owner := c.Apply("{apiVersion: example.com/v1, kind: Owner, metadata: {name: o}}")[0]
	Create(c, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "owned", OwnerReferences: []metav1.OwnerReference{
		{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()},
	}}})
	c.Must(c.Delete(c.Context(), owner))
	WaitGone[*corev1.ConfigMap](c, "default/owned")
}

func testService(t *testing.T, c *Cluster) {
	const service = "runtime-rollout"
	leader := func() *corev1.Pod {
		pods, err := c.ServicePods(c.Context(), service)
		require.NoError(t, err)
		require.Len(t, pods, 1)
		WaitFor(c, c.Namespace+"/"+service, func(lease *coordinationv1.Lease) bool {
			return lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == pods[0].Name
		})
		return pods[0]
	}
	c.Install(service)
	first := leader()
	before, err := c.ServiceProcess(c.Context(), service)
	require.NoError(t, err)
	assert.Contains(t, before.Address, "127.0.0.1:")
	assert.NotEmpty(t, c.Requests().By(c.User(service)).Reads())

	c.KillService(service)
	assert.EqualValues(t, 137, leader().Status.ContainerStatuses[0].LastTerminationState.Terminated.ExitCode)

	requests := c.Record()
	c.Must(c.Client.CoreV1().Pods(c.Namespace).Delete(c.Context(), first.Name, *metav1.NewDeleteOptions(0)))
	c.Must(c.AwaitService(c.Context(), service))
	c.Eventually(func(t *assert.CollectT) {
		assert.NotEmpty(t, requests().By(controlplane.Kubelet).Writes().To("leases"), "a vanished leader's Lease is freed")
	})

	c.StopService(service)
	c.StartService(service)
	assert.NotEqual(t, first.Name, leader().Name)
	assert.ErrorContains(t, c.Cluster.Install(c.Context(), service, "noSuchValue=1"), "noSuchValue")
	c.Uninstall(service)
}

func testFolderInUse(t *testing.T, _ *Cluster) {
	options := Options{Dir: t.TempDir()}
	first, err := cluster.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(first.Close)
	_, err = cluster.Start(t.Context(), options)
	assert.ErrorContains(t, err, "another cluster is running")
	assert.FileExists(t, first.Kubeconfig)
	first.Close()
	_, err = os.Stat(first.Kubeconfig)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func testOutage(t *testing.T, c *Cluster) {
	c.ControlPlane.StopAPIServer()
	_, err := c.Client.Discovery().ServerVersion()
	assert.Error(t, err)
	c.Must(c.ControlPlane.StartAPIServer(c.Context()))
	waitPhase(c, runPod(c, "after-outage", "nodeName: node-1, containers: [{name: c, image: i}]"), corev1.PodRunning)
	assert.NotEmpty(t, c.Requests().To("pods/status"))
}
