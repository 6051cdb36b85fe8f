package controller_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/internal/providertest"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/conformance"
)

// TestProviders shares one cluster and one core. "Fault n" names a known fault of the Cluster API operator, as docs/providers.md lists them.
func TestProviders(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, testkit.Options{Nodes: 1})
	internet := providertest.NewInternet(t)
	collector, spans := collectSpans(t)
	values := filepath.Join(t.TempDir(), "values.json")
	require.NoError(t, os.WriteFile(values, []byte(asJSON(c, map[string]any{
		"env": []corev1.EnvVar{
			{Name: "HTTPS_PROXY", Value: internet.Proxy.String()},
			{Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: collector}, {Name: "OTEL_BSP_SCHEDULE_DELAY", Value: "200"},
		},
		"caBundle":          internet.CA,
		"secretNamespaces":  []string{"vault"},
		"githubTokenSecret": "github",
		"clusterctl": map[string]any{
			"images":    map[string]any{"infrastructure-listed": map[string]string{"repository": "mirror.example.com/capi"}},
			"providers": []map[string]string{{"name": "listed", "type": "InfrastructureProvider", "url": "https://github.com/acme/private/releases/v1.0.0/all.yaml"}},
		},
	})), 0o600))
	namespace(c, c.Namespace)
	testkit.Create(c, secret(c.Namespace, "github", map[string]string{"github-token": "for-everyone\n"}))
	c.Install(service, "--values="+values)

	if !c.Run("fault 4: a provider waits for the core, and is woken by it", waitsForCore) {
		return
	}
	online := func(test func(*testing.T, *testkit.Cluster, *providertest.Internet)) func(*testing.T, *testkit.Cluster) {
		return func(t *testing.T, c *testkit.Cluster) { test(t, c, internet) }
	}
	c.Run("side by side", func(_ *testing.T, c *testkit.Cluster) {
		for name, test := range map[string]func(*testing.T, *testkit.Cluster){
			"all seven kinds, and fault 9: clusterctl's inventory":           installsEveryKind,
			"fault 2: deleting a duplicate removes nothing":                  deletesOnlyItsOwn,
			"fault 3: Ready covers every workload":                           readyCoversAllWorkloads,
			"fault 5: each failure is a condition and an Event":              reportsFailures,
			"fault 6: what others fill in is left alone":                     leavesOthersFields,
			"fault 7: a changed source is noticed":                           online(noticesChangedSources),
			"fault 8: what a release drops is pruned":                        prunes,
			"fault 10: the chart's token, CA, proxy, sources and images":     online(usesChartSettings),
			"fault 11: stored versions are migrated, or the upgrade refused": checksStoredVersions,
			"fault 12: a patch that matches nothing is reported":             reportsIdlePatches,
			"fault 14: pods roll once on new credentials":                    rollsOnNewCredentials,
			"fault 15: other versions under the selector don't matter":       picksByVersion,
			"fault 16: a slow source holds up no other provider":             online(worksInParallel),
			"fault 18: Secrets come only from allowed namespaces":            confinesSecrets,
			"a rate limit is shown and obeyed":                               online(obeysRateLimit),
			"a preloaded release needs no network":                           online(usesPreloaded),
			"a missing cert-manager is waited for":                           waitsForCertManager,
			"someone else's object is not taken":                             refusesForeignObjects,
			"a refused upgrade changes nothing":                              refusedUpgradeChangesNothing,
			"the providers chart declares them, and keeps them":              chartDeclaresAndKeeps,
			"the example is accepted": func(t *testing.T, c *testkit.Cluster) {
				assert.Equal(t, 4, countAccepted(t, c, "../../examples/docker.yaml"))
			},
			"what clusterctl installed outlasts a failed takeover, and is adopted": leavesWhatItNeverTookOver,
			"Orphan leaves the provider running":                                   orphans,
		} {
			c.Run(name, func(t *testing.T, c *testkit.Cluster) {
				t.Parallel()
				test(t, c)
			})
		}
	})
	c.Run("fault 1: an upgrade keeps the old controller, resumes, and can go back", upgradesSafely)
	c.Run("a restart and a repair need no network", online(repairsOffline))
	c.Run("fault 13: a takeover restarts no pod", takesOver)
	c.Run("fault 11: contracts are judged against the installed core", checksContracts)
	c.Run("fault 17: deletion waits for Clusters and dependents", deletionWaits)
	assert.Empty(t, c.Requests().By(c.User(service)).Denied())
	c.Eventually(func(t *assert.CollectT) {
		for _, name := range []string{"preflight", "fetch", "render", "apply", "prune", "report", "delete"} {
			_, seen := spans.Load(name)
			assert.True(t, seen, "no span named %s", name)
		}
	})
}

// collectSpans serves OTLP, and notes the names of the spans.
func collectSpans(t *testing.T) (url string, names *sync.Map) {
	names = &sync.Map{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var traces tracev1.TracesData
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &traces) != nil {
			return // Some tests kill the sender.
		}
		for _, resource := range traces.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					names.Store(span.Name, nil)
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, names
}

func waitsForCore(t *testing.T, c *testkit.Cluster) {
	offer(c, "early", small{Name: "early", Version: "v1.0.0"}.Release())
	declare(c, providers.Infrastructure, "early/early", fromConfigMaps("v1.0.0"))
	testkit.WaitReason[infra](c, "early/early", providers.ReasonWaitingForCore)
	assert.Equal(t, metav1.ConditionFalse, cluster.Condition(testkit.Get[infra](c, "early/early"), providers.ConditionPreflight).Status)

	offer(c, "capi", smallCore("v1.10.0", "v1beta1").Release(), smallCore("v1.11.0", "v1beta2").Release())
	declare(c, providers.Core, coreKey, fromConfigMaps("v1.10.0"))
	status := testkit.WaitReady[infra](c, "early/early").Status
	assert.Equal(t, []any{"v1.0.0", "v1beta1", providers.PhaseReport}, []any{status.InstalledVersion, status.Contract, status.Phase})

	// Fault 3: a bad edit of the core makes it not Ready, but it still runs and is repaired, and that is all that others need.
	setVersion[core](c, coreKey, "latest")
	testkit.WaitReason[core](c, coreKey, providers.ReasonVersionFormat)
	conformance.Deleted[*corev1.Service]("capi/capi").Check(c)
	installInfra(c, small{Name: "later", Version: "v1.0.0"})
	setVersion[core](c, coreKey, "v1.10.0")
	testkit.WaitReady[core](c, coreKey)
}

func installsEveryKind(t *testing.T, c *testkit.Cluster) {
	for _, kind := range providers.Types[1:] {
		name := "kind-" + kind.Word
		offer(c, name, small{Name: name, Version: "v1.0.0"}.Release())
		declare(c, kind, name+"/one", fromConfigMaps("v1.0.0"))
	}
	for _, kind := range providers.Types[1:] {
		name, label := "kind-"+kind.Word, kind.ManifestLabel("one")
		c.Eventually(func(t *assert.CollectT) {
			provider, err := c.Dynamic.Resource(providers.GroupVersion.WithResource(kind.Resource)).Namespace(name).Get(c.Context(), "one", metav1.GetOptions{})
			require.NoError(t, err)
			assert.True(t, cluster.IsReady(provider))
		})
		deployment := testkit.Get[*appsv1.Deployment](c, name+"/"+name)
		assert.Equal(t, label, deployment.Labels[providers.ProviderLabel])
		assert.Empty(t, deployment.OwnerReferences, "after a restore from backup, the garbage collector would delete it")

		entry, err := c.Dynamic.Resource(entries).Namespace(name).Get(c.Context(), label, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Subset(t, entry.Object, map[string]any{"providerName": "one", "type": kind.Kind, "version": "v1.0.0"})
		assert.Subset(t, entry.GetLabels(), map[string]string{providers.ClusterctlLabel: "", providers.ClusterctlLabel + "/core": "inventory", providers.ProviderLabel: label})
	}
}
