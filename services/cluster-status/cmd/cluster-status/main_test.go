package main

import (
	"reflect"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/conformance"
)

const (
	area   = "sandboxed-containers"
	engine = "runtime-rollout"
	gvisor = `
apiVersion: shoal.dev/v1alpha1
kind: RuntimeRollout
metadata: {name: gvisor}
spec:
  payload: {image: registry.example.com/gvisor:1}
  handlers: [{name: runsc, shim: containerd-shim-runsc-v1}]
  runtimeClasses: [{name: gvisor, handler: runsc}]
`
)

type operator = *configv1.ClusterOperator

func init() { cluster.Register(configv1.Install) }

// letters gives the initials of Available, Progressing, Degraded and Upgradeable.
func letters(o operator) (initials string) {
	for _, c := range o.Status.Conditions {
		initials += string(c.Status[0])
	}
	return initials
}

func await(c *testkit.Cluster, name, want string) operator {
	c.T.Helper()
	return testkit.WaitFor(c, name, func(o operator) bool { return letters(o) == want })
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Service{
		Name: "cluster-status", Options: testkit.Options{Scale: true}, Manifest: gvisor,
		SetUp: func(c *testkit.Cluster) { c.Install(engine) },
		Converged: func(t *assert.CollectT, c *testkit.Cluster) {
			if o, err := cluster.Get[operator](c.Context(), c.Cluster, area); assert.NoError(t, err) {
				assert.Equal(t, "TFFT", letters(o))
				assert.Contains(t, o.Status.Versions, configv1.OperandVersion{Name: "operator", Version: "0.1.0"})
				assert.Contains(t, o.Status.RelatedObjects, configv1.ObjectReference{Group: "shoal.dev", Resource: "runtimerollouts"})
			}
		},
		Drifts: []conformance.Drift{
			conformance.Deleted[operator](area),
			conformance.Edited(area, func(o operator) { o.Labels = nil }),
			{Name: "edited status", Check: func(c *testkit.Cluster) {
				before := testkit.Get[operator](c, area).Status
				testkit.Edit(c, area, func(o operator) { o.Status.RelatedObjects, o.Status.Versions = nil, nil }, "status")
				testkit.WaitFor(c, area, func(o operator) bool { return reflect.DeepEqual(o.Status, before) })
			}},
		},
	})
}

func TestLifeOfAnArea(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, testkit.Options{Nodes: 1, Scale: true})
	c.Install("cluster-status", "degradedAfter=1h")
	c.Settle("cluster-status")
	assert.Empty(t, testkit.List[operator](c, "", ""), "no area is installed")

	c.Run("a name that is taken is left alone", func(t *testing.T, c *testkit.Cluster) {
		foreign := testkit.Create(c, &configv1.ClusterOperator{ObjectMeta: metav1.ObjectMeta{Name: area}})
		c.Install(engine)
		await(c, "shoal-"+area, "TFFT")
		assert.Equal(t, foreign.ResourceVersion, testkit.Get[operator](c, area).ResourceVersion)
		testkit.Delete[operator](c, area)
		await(c, area, "TFFT")
		testkit.WaitGone[operator](c, "shoal-"+area)
	})

	c.Run("a Lease lapses with no event", func(t *testing.T, c *testkit.Cluster) {
		c.StopService(engine)
		assert.Contains(t, await(c, area, "UUUU").Status.Conditions[0].Message, "Deployment shoal-system/runtime-rollout is scaled to 0")
		testkit.Edit(c, c.Namespace+"/"+engine, func(lease *coordinationv1.Lease) {
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds, lease.Spec.RenewTime = new("hung"), new(int32(3)), new(metav1.NowMicro())
		})
		c.Settle("cluster-status")
		await(c, area, "UUUU")
	})

	c.Run("a lasting fault degrades", func(t *testing.T, c *testkit.Cluster) {
		c.Install("cluster-status", "degradedAfter=1s")
		degraded := await(c, area, "UUTF")
		assert.Equal(t, "ServiceStopped", degraded.Status.Conditions[2].Reason)
		assert.Contains(t, degraded.Status.Conditions[3].Message, "Kubernetes doesn't enforce")
	})

	c.Run("OpenShift's upgrades are blocked only on request", func(t *testing.T, c *testkit.Cluster) {
		// On OpenShift the chart doesn't render the ClusterOperator CRD, and keeps the one that is there.
		c.InstallModuleCRDs("github.com/openshift/api", "config/v1/zz_generated.crd-manifests/*_clusterversions-Default.crd.yaml")
		assert.Equal(t, "NotEnforced", await(c, area, "UUTT").Status.Conditions[3].Reason)
		c.Install("cluster-status", "degradedAfter=1s", "openshift.blockUpgrades=true")
		await(c, area, "UUTF")
	})

	c.Run("it goes with the area, and with this chart", func(_ *testing.T, c *testkit.Cluster) {
		c.Uninstall(engine)
		testkit.WaitGone[operator](c, area)
		c.Install(engine)
		await(c, area, "TFFT")
		assert.Empty(c.T, c.Requests().By(c.User("cluster-status")).Denied())
		c.Uninstall("cluster-status")
		testkit.WaitGone[operator](c, area)
	})
}
