package test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/simnode"
)

func TestRefusals(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	// These change the namespace of all node pods, so they come first and alone.
	c.Run("Pod Security", podSecurityShowsInStatus)
	c.Run("a quota", quotaShowsInStatus)
	for name, scenario := range map[string]func(*testing.T, *testkit.Cluster){
		"the CRD's rules":            crdRefuses,
		"values that don't decode":   undecodableValuesAreRefused,
		"a bad edit harms nothing":   badEditHarmsNothing,
		"another's handler or class": claimsAreRefused,
		"a class that the user made": usersClassIsKept,
		"an image pull":              imagePullShowsInStatus,
	} {
		c.Run(name, func(t *testing.T, c *testkit.Cluster) {
			t.Parallel()
			scenario(t, c)
		})
	}
}

func podSecurityShowsInStatus(t *testing.T, c *testkit.Cluster) {
	enforce := func(level string) {
		testkit.Edit(c, nodeNamespace, func(namespace *corev1.Namespace) { namespace.Labels["pod-security.kubernetes.io/enforce"] = level })
	}
	p := newPool(c, 1)
	enforce("baseline")
	p.create()
	assert.Contains(t, p.reason("PodRefused"), "PodSecurity")
	p.uninstall()
	p.assertNothingLeft()

	p.create()
	p.reason("PodRefused")
	enforce("privileged")
	p.ready()
}

func quotaShowsInStatus(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	testkit.Create(c, &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: nodeNamespace, Name: "none"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
	})
	testkit.WaitFor(c, nodeNamespace+"/none", func(quota *corev1.ResourceQuota) bool { return len(quota.Status.Used) > 0 })
	p.create()
	assert.Contains(t, p.reason("PodRefused"), "exceeded quota: none")
	testkit.Delete[*corev1.ResourceQuota](c, nodeNamespace+"/none")
	p.ready()
}

func crdRefuses(t *testing.T, c *testkit.Cluster) {
	api, err := kit.Connect(c.Config, "test")
	require.NoError(t, err)
	rollouts, p := kit.NewClient[*rollout](api, "runtimerollouts"), newPool(c, 0)
	for want, change := range map[string]func(*spec){
		"exactly one of payload":   func(s *spec) { s.Payload = nil },
		"spec.payload.image":       func(s *spec) { s.Payload.Image += " " },
		"spec.handlers[0].shim":    func(s *spec) { s.Handlers[0].Shim = "../../bin/sh" },
		"needs a shim or a binary": func(s *spec) { s.Handlers[0].Shim = "" },
		"the nodes' own handlers":  func(s *spec) { s.Handlers[0].Name, s.RuntimeClasses[0].Handler = "runc", "runc" },
		"name of one of handlers":  func(s *spec) { s.RuntimeClasses[0].Handler = "other" },
		"from 1 to 10000":          func(s *spec) { s.Strategy.MaxUnavailable = ptr.To(intstr.FromInt(0)) },
		"from 1% to 100%":          func(s *spec) { s.Strategy.MaxFailed = ptr.To(intstr.FromString("five")) },
		"from 1s to 24h":           func(s *spec) { s.Strategy.NodeTimeout = &metav1.Duration{} },
		"belong to Kubernetes":     func(s *spec) { s.StartupTaints = []string{corev1.TaintNodeNotReady} },
	} {
		assert.ErrorContains(t, rollouts.CheckCreate(c.Context(), p.rollout(change)), want)
	}
}

// One stored object that doesn't decode would keep the controller from listing any rollout.
func undecodableValuesAreRefused(t *testing.T, c *testkit.Cluster) {
	api, err := kit.Connect(c.Config, "test")
	require.NoError(t, err)
	rollouts := kit.NewClientFor[*unstructured.Unstructured](api, v1alpha1.GroupVersion.WithKind("RuntimeRollout"), "runtimerollouts")
	const manifest = `{apiVersion: shoal.dev/v1alpha1, kind: RuntimeRollout, metadata: {name: odd}, spec: {
		payload: {image: payload}, handlers: [{name: odd}], runtimeClasses: [{name: odd, handler: odd, overhead: {cpu: "1e3"}}],
		strategy: {nodeTimeout: 10m, drain: {timeout: 1h}, maxFailed: 2}, tolerations: [{operator: Exists, tolerationSeconds: 7}],
		commands: {uninstall: [{name: out, run: [{command: [out]}]}], install: [{name: in, run: [{command: [in]}],
			volumes: [{name: a, emptyDir: {sizeLimit: 1Gi}}, {name: b, secret: {defaultMode: 256}}]}]}}}`
	check := func(text string) error {
		var object unstructured.Unstructured
		require.NoError(t, yaml.Unmarshal([]byte(text), &object))
		return rollouts.CheckCreate(c.Context(), &object)
	}
	require.NoError(t, check(manifest))
	for good, values := range map[string][]string{
		`"1e3"`:         {`"1e1.5"`, `"1e-999999999"`, "1e30"},
		"1Gi":           {`"1e.5"`, "1GB"},
		"10m":           {"1d", "600", `""`},
		"1h":            {"9999999999h"},
		"maxFailed: 2":  {"maxFailed: 4294967297", `maxFailed: "2"`},
		"256":           {"4294967296", "1e30"},
		"nSeconds: 7}]": {"nSeconds: 1e19}]"},
	} {
		for _, value := range values {
			err := check(strings.Replace(manifest, good, value, 1))
			assert.True(t, apierrors.IsInvalid(err), "%s: %v", value, err)
		}
	}
}

func badEditHarmsNothing(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	p.install()
	files := p.files(p.nodes[0])
	for want, change := range map[string]func(*spec){
		"spec.nodeSelector":            func(s *spec) { s.NodeSelector.MatchExpressions[0].Operator = "in" },
		"spec.runtimeClasses":          func(s *spec) { s.RuntimeClasses[0].Tolerations = []corev1.Toleration{{Operator: "Maybe"}} },
		"spec.tolerations[0].operator": func(s *spec) { s.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: "exists"}} },
		"kept for verification":        func(s *spec) { s.RuntimeClasses[0].Name = "shoal-verify-" + p.name },
		"120 KiB": func(s *spec) {
			s.Handlers[0].Config = strings.Repeat("$", 65000)
		},
	} {
		p.edit(func(s *spec) { *s = p.rollout(withImage(imageV2), change).Spec })
		assert.Contains(t, p.reason("InvalidSpec"), want)
		assert.True(t, p.serves(testkit.Get[*corev1.Node](c, p.nodes[0])))
		assert.Equal(t, files, p.files(p.nodes[0]))
	}
}

func claimsAreRefused(t *testing.T, c *testkit.Cluster) {
	holder, claimant := newPool(c, 1), newPool(c, 1)
	holder.install()
	claimant.create(func(s *spec) { s.RuntimeClasses[0].Name = holder.name })
	assert.Contains(t, claimant.reason("Conflict"), "belongs to RuntimeRollout "+holder.name)
	claimant.uninstall()
	assert.True(t, testkit.Exists[*nodev1.RuntimeClass](c, holder.name), "deleting a refused rollout takes nothing with it")

	claimant.create(func(s *spec) { s.Handlers[0].Name, s.RuntimeClasses[0].Handler = holder.name, holder.name })
	assert.Contains(t, claimant.reason("Conflict"), "spec.handlers")
	holder.uninstall()
	claimant.ready()
}

func usersClassIsKept(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	theirs := testkit.Create(c, &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: p.name}, Handler: "theirs"})
	p.create()
	assert.Contains(t, p.reason("Conflict"), "spec.adopt.runtimeClasses")
	assert.Equal(t, theirs.ResourceVersion, testkit.Get[*nodev1.RuntimeClass](c, p.name).ResourceVersion)

	p.edit(func(s *spec) { s.Adopt = &v1alpha1.Adoption{RuntimeClasses: true} })
	p.ready()
	assert.Equal(t, p.name, testkit.Get[*nodev1.RuntimeClass](c, p.name).Handler)
}

func imagePullShowsInStatus(t *testing.T, c *testkit.Cluster) {
	p := newPool(c, 1)
	image := "example.com/private:" + p.name
	c.Kubelet.SetBehavior(image, simnode.Behavior{PullError: "401 Unauthorized"})
	p.create(withImage(image))
	assert.Contains(t, p.reason("ImagePullFailed"), "401 Unauthorized")

	p.edit(func(s *spec) { s.Payload.PullSecrets = []corev1.LocalObjectReference{{Name: "login"}} })
	c.Eventually(func(t *assert.CollectT) {
		pods := p.nodePods()
		require.Len(t, pods, 1)
		assert.Equal(t, []corev1.LocalObjectReference{{Name: "login"}}, pods[0].Spec.ImagePullSecrets)
	})

	p.edit(func(s *spec) { s.Strategy.NodeTimeout = &metav1.Duration{Duration: 3 * time.Second} })
	assert.Contains(t, p.reason("Halted"), "strategy.nodeTimeout (3s)")
}
