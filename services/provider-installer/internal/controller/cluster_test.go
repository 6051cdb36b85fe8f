package controller_test

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/services/provider-installer/internal/providertest"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/cluster"
)

const (
	service = "provider-installer"
	coreKey = "capi/cluster-api"
)

type (
	core  = *providers.CoreProvider
	infra = *providers.InfrastructureProvider
	small = providertest.Provider
)

var (
	crds    = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	entries = schema.GroupVersionResource{Group: "clusterctl.cluster.x-k8s.io", Version: "v1alpha3", Resource: "providers"}
)

func init() { cluster.Register(providers.AddToScheme) }

func smallCore(version, contract string) small {
	return small{Name: "capi", Version: version, Contract: contract, Group: "cluster.x-k8s.io", Kind: "Cluster"}
}

func namespace(c *testkit.Cluster, name string) {
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
}

// offer puts releases into ConfigMaps that fromConfigMaps selects.
func offer(c *testkit.Cluster, where string, releases ...*release.Release) {
	namespace(c, where)
	for _, offered := range releases {
		configMap, err := offered.ConfigMap(metav1.ObjectMeta{Namespace: where, Name: offered.Version, Labels: map[string]string{"release": "yes"}})
		c.Must(err)
		testkit.Create(c, configMap)
	}
}

func fromConfigMaps(version string) providers.Spec {
	return providers.Spec{Version: version, FetchConfig: &providers.FetchConfig{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"release": "yes"}}}}
}

func declare(c *testkit.Cluster, kind providers.Type, key string, spec providers.Spec) providers.Provider {
	provider := kind.New()
	where, name, _ := strings.Cut(key, "/")
	provider.SetNamespace(where)
	provider.SetName(name)
	wanted, _ := provider.Parts()
	*wanted = spec
	c.Apply(asJSON(c, provider))
	return provider
}

func asJSON(c *testkit.Cluster, value any) string {
	encoded, err := json.Marshal(value)
	c.Must(err)
	return string(encoded)
}

// installInfra installs the first release as a provider of its name, in a namespace of that name, and offers the others.
func installInfra(c *testkit.Cluster, first small, others ...small) (key string) {
	for _, provider := range append(others, first) {
		offer(c, first.Name, provider.Release())
	}
	key = first.Name + "/" + first.Name
	declare(c, providers.Infrastructure, key, fromConfigMaps(first.Version))
	testkit.WaitReady[infra](c, key)
	return key
}

func setVersion[T providers.Provider](c *testkit.Cluster, key, version string) {
	testkit.Edit(c, key, func(provider T) {
		spec, _ := provider.Parts()
		spec.Version = version
	})
}

func remove[T providers.Provider](c *testkit.Cluster, key string) {
	testkit.Delete[T](c, key)
	testkit.WaitGone[T](c, key)
}

func secret(where, name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: where, Name: name}, StringData: data}
}

func container(c *testkit.Cluster, key string) corev1.Container {
	return testkit.Get[*appsv1.Deployment](c, key).Spec.Template.Spec.Containers[0]
}

func replicaSets(c *testkit.Cluster, where string) int {
	return len(testkit.List[*appsv1.ReplicaSet](c, where, ""))
}

func storedVersions(c *testkit.Cluster, name string) []string {
	definition, err := c.Dynamic.Resource(crds).Get(c.Context(), name, metav1.GetOptions{})
	c.Must(err)
	stored, _, _ := unstructured.NestedStringSlice(definition.Object, "status", "storedVersions")
	return stored
}

func patchCRD(c *testkit.Cluster, name, patch string) {
	_, err := c.Dynamic.Resource(crds).Patch(c.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.Must(err)
}

// writesTo keeps the service's writes to one small provider's components.
func writesTo(c *testkit.Cluster, name string, requests audit.Requests) audit.Requests {
	return requests.By(c.User(service)).Writes().Except("events").Where(func(request audit.Request) bool {
		return request.Group != providers.GroupVersion.Group && (request.Namespace == name || strings.Contains(request.Name, name))
	})
}

// leftovers lists what still carries a provider's label, other than CRDs and what Kubernetes derives.
func leftovers(t *assert.CollectT, c *testkit.Cluster, selector string) (left []string) {
	served, err := c.Client.Discovery().ServerPreferredResources()
	assert.NoError(t, err)
	for _, group := range served {
		version, _ := schema.ParseGroupVersion(group.GroupVersion)
		for _, resource := range group.APIResources {
			if resource.Name == crds.Resource || !slices.Contains(resource.Verbs, "watch") || strings.HasSuffix(version.Group, "cluster.x-k8s.io") && version.Group != entries.Group {
				continue
			}
			list, err := c.Dynamic.Resource(version.WithResource(resource.Name)).List(c.Context(), metav1.ListOptions{LabelSelector: selector})
			if assert.NoError(t, err) {
				for _, object := range list.Items {
					left = append(left, resource.Kind+" "+cluster.KeyOf(&object))
				}
			}
		}
	}
	return left
}

// certManager stands in for cert-manager with its two kinds. Nothing issues certificates.
func certManager(c *testkit.Cluster) {
	for _, kind := range []string{"Issuer", "Certificate"} {
		definition, err := cluster.Parse(string(small{Name: "x", Version: "v1.0.0", Group: "cert-manager.io", Kind: kind}.Release().Components))
		c.Must(err)
		delete(definition[1].Object, "status")
		c.Apply(asJSON(c, definition[1]))
	}
}
