// Package conformance holds the checks that every service must pass, through its real chart on the embedded cluster.
package conformance

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/cluster"
)

// SeedVariable picks other points at which a service is killed.
const SeedVariable = "SHOAL_SEED"

// quiet is how long a service must write nothing to count as settled, and then to show that it stays so.
const quiet = 2 * time.Second

// Service is what the checks need to know of a service.
type Service struct {
	// Name is that of its chart, Deployment, service account and Lease.
	Name string
	// Values are passed to the chart's Install.
	Values []string
	// Options are the cluster's. It has at least one node.
	Options testkit.Options
	// SetUp runs before the chart is installed: add images, other charts, CRDs and inputs here.
	SetUp func(*testkit.Cluster)
	// Manifest is YAML with what a user applies. Each object of a custom kind in it must become Ready.
	Manifest string
	// ForeignStatus says that another project defines those objects' status. Only Converged then tells when they are done.
	ForeignStatus bool
	// Converged and Removed, if set, assert more about the cluster once the objects are Ready, or deleted. They are retried.
	Converged, Removed func(*assert.CollectT, *testkit.Cluster)
	// Drifts are changes to what the service made, each of which it must repair.
	Drifts []Drift
}

// Run runs the checks in order on one cluster, as subtests. It stops at one that leaves nothing sound to go on from.
func Run(t *testing.T, service Service) {
	t.Helper()
	service.Options.Nodes = max(service.Options.Nodes, 1)
	c := testkit.Start(t, service.Options)
	if service.SetUp != nil {
		service.SetUp(c)
	}
	c.Install(service.Name, service.Values...)
	s := &suite{Service: service}
	var err error
	s.objects, err = cluster.Parse(service.Manifest)
	c.Must(err)
	statusFaults := s.watchStatus(c)

	// Not a subtest, so that -run can pick any one of them.
	requests := c.Record()
	s.objects = c.Apply(s.Manifest)
	s.converge(c)
	c.Must(c.AwaitQuiet(c.Context(), quiet, c.User(s.Name)))
	s.writesToConverge = len(s.writes(c, requests()))

	c.Run("writes nothing once settled", s.writesNothingOnceSettled)
	c.Run("writes nothing after a restart", s.writesNothingAfterRestart)
	_ = c.Run("repairs drift", s.repairsDrift) &&
		c.Run("survives a restore", s.survivesRestore) &&
		c.Run("converges when killed", s.convergesWhenKilled)
	c.Run("status obeys kstatus", func(t *testing.T, _ *testkit.Cluster) { assert.Empty(t, statusFaults()) })
	c.Run("needs only its chart's RBAC", func(t *testing.T, c *testkit.Cluster) {
		requests := c.Requests().By(c.User(s.Name))
		assert.NotEmpty(t, requests, "the service made no request as its own service account")
		assert.Empty(t, requests.Denied())
	})
}

type suite struct {
	Service
	// objects are the manifest's, as last stored.
	objects          []*unstructured.Unstructured
	writesToConverge int
}

func (s *suite) mustBeReady(object *unstructured.Unstructured) bool {
	return !s.ForeignStatus && !scheme.Scheme.IsGroupRegistered(object.GroupVersionKind().Group)
}

func (s *suite) converge(c *testkit.Cluster) {
	c.T.Helper()
	for _, object := range s.objects {
		if s.mustBeReady(object) {
			await(c, object, "become Ready", func(live *unstructured.Unstructured) bool { return live != nil && cluster.IsReady(live) })
		}
	}
	if s.Converged != nil {
		c.Eventually(func(t *assert.CollectT) { s.Converged(t, c) })
	}
}

// await waits on an object of any kind. While there is none, done gets nil.
func await(c *testkit.Cluster, object *unstructured.Unstructured, what string, done func(*unstructured.Unstructured) bool) {
	c.T.Helper()
	client, err := c.Resource(object)
	c.Must(err)
	var last *unstructured.Unstructured
	if err := cluster.Follow(c.Context(), client, object.GetName(), func(live *unstructured.Unstructured) (bool, error) {
		last = live
		return done(live), nil
	}); err != nil {
		c.T.Fatalf("%s %s did not %s: %v; last seen:\n%s", object.GetKind(), cluster.KeyOf(object), what, err, testkit.Dump(last))
	}
}

func awaitGone(c *testkit.Cluster, object *unstructured.Unstructured) {
	c.T.Helper()
	await(c, object, "go", func(live *unstructured.Unstructured) bool { return live == nil || live.GetUID() != object.GetUID() })
}

func (s *suite) writes(c *testkit.Cluster, requests audit.Requests) audit.Requests {
	return requests.By(c.User(s.Name)).Writes().Except("leases", "tokenreviews", "subjectaccessreviews", "selfsubjectaccessreviews")
}

func (s *suite) assertNoWrite(c *testkit.Cluster, requests func() audit.Requests) {
	c.T.Helper()
	time.Sleep(quiet) // Only time can show that nothing happens.
	assert.Empty(c.T, s.writes(c, requests()))
}

func (s *suite) writesNothingOnceSettled(_ *testing.T, c *testkit.Cluster) {
	requests := c.Record()
	testkit.Edit(c, "node-1", func(node *corev1.Node) { node.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }, "status")
	s.assertNoWrite(c, requests)
}

func (s *suite) writesNothingAfterRestart(_ *testing.T, c *testkit.Cluster) {
	requests := c.Record()
	c.StopService(s.Name)
	c.StartService(s.Name)
	s.awaitLeader(c)
	s.assertNoWrite(c, requests)
}

func (s *suite) awaitLeader(c *testkit.Cluster) []*corev1.Pod {
	c.T.Helper()
	pods, err := c.ServicePods(c.Context(), s.Name)
	c.Must(err)
	testkit.WaitFor(c, c.Namespace+"/"+s.Name, func(lease *coordinationv1.Lease) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == ptr.Deref(lease.Spec.HolderIdentity, "") })
	})
	return pods
}

func (s *suite) repairsDrift(t *testing.T, c *testkit.Cluster) {
	if len(s.Drifts) == 0 {
		t.Skip("the service lists no drift")
	}
	for _, drift := range s.Drifts {
		c.Run(drift.Name, func(_ *testing.T, c *testkit.Cluster) {
			drift.Check(c)
			s.converge(c)
		})
	}
}

func (s *suite) convergesWhenKilled(t *testing.T, c *testkit.Cluster) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv(SeedVariable), "1"), 10, 64)
	require.NoError(t, err, SeedVariable)
	random := rand.New(rand.NewPCG(seed, 0))
	point := func() int { return 1 + random.IntN(max(s.writesToConverge, 1)) }
	t.Logf("%s=%d", SeedVariable, seed)

	// A removal takes fewer writes than an install.
	s.killDuring(c, (point()+1)/2, func() {
		for _, object := range slices.Backward(s.objects) {
			c.Must(c.Delete(c.Context(), object))
		}
	})
	for _, object := range s.objects {
		awaitGone(c, object)
	}
	if s.Removed != nil {
		c.Eventually(func(t *assert.CollectT) { s.Removed(t, c) })
	}
	s.killDuring(c, point(), func() { s.objects = c.Apply(s.Manifest) })
	s.converge(c)
}

// killDuring kills the service after that many of the writes that the change causes, or once it has stopped writing.
func (s *suite) killDuring(c *testkit.Cluster, writes int, change func()) {
	c.T.Helper()
	pods := s.awaitLeader(c)
	log, err := c.Audit.FromNow()
	c.Must(err)
	ctx, killed := c.Context(), make(chan error, 1)
	var seen int
	go func() {
		for last := time.Now(); seen < writes && time.Since(last) < quiet; time.Sleep(time.Millisecond) {
			requests, _ := log.Next() // An unreadable log fails the other checks.
			if more := len(s.writes(c, requests)); more > 0 {
				seen, last = seen+more, time.Now()
			}
		}
		killed <- c.KillPods(ctx, pods...)
	}()
	change()
	c.Must(<-killed)
	c.T.Logf("killed after %d writes", seen)
}
