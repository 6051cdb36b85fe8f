package controller_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/internal/providertest"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
)

func declareFromURL(c *testkit.Cluster, name, version, url string) (key string) {
	namespace(c, name)
	declare(c, providers.Infrastructure, name+"/"+name, providers.Spec{Version: version, FetchConfig: &providers.FetchConfig{URL: url}})
	return name + "/" + name
}

func requestsFor(internet *providertest.Internet, part string) []providertest.Request {
	return slices.DeleteFunc(internet.Requests(), func(request providertest.Request) bool { return !strings.Contains(request.Address, part) })
}

func awaitImage(c *testkit.Cluster, key, image string) {
	testkit.WaitFor(c, key, func(d *appsv1.Deployment) bool { return d.Spec.Template.Spec.Containers[0].Image == image })
	testkit.WaitReady[infra](c, key)
}

func noticesChangedSources(t *testing.T, c *testkit.Cluster, internet *providertest.Internet) {
	build := func(patch int) small { return small{Name: "moving", Version: fmt.Sprint("v1.0.", patch)} }
	var served atomic.Int32
	served.Store(1)
	internet.ServeRelease("files.example.com/moving-a", "all.yaml", build(0))
	internet.Serve("files.example.com/moving-b/metadata.yaml", func() []byte { return build(0).Release().Metadata })
	internet.Serve("files.example.com/moving-b/all.yaml", func() []byte { return build(int(served.Load())).Release().Components })
	key := declareFromURL(c, "moving", "v1.0.0", "https://files.example.com/moving-a/all.yaml")
	assert.Equal(t, build(0).Release().Digest(), testkit.WaitReady[infra](c, key).Status.ComponentsDigest)

	testkit.Edit(c, key, func(p infra) { p.Spec.FetchConfig.URL = "https://files.example.com/moving-b/all.yaml" })
	awaitImage(c, key, build(1).Image())

	served.Store(2)
	testkit.Edit(c, key, func(p infra) { p.Annotations = map[string]string{providers.RefreshAnnotation: "1"} })
	awaitImage(c, key, build(2).Image())
	assert.Len(t, requestsFor(internet, "/moving-"), 6, "two files for each of three downloads")
	c.Eventually(func(t *assert.CollectT) {
		assert.Len(t, testkit.List[*corev1.ConfigMap](c, "moving", "shoal.dev/release-of"), 1)
	})

	extra := func(name string) map[string]string {
		return map[string]string{"manifests": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + "}}"}
	}
	testkit.Create(c, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "moving", Name: "extra"}, Data: extra("first")})
	testkit.Edit(c, key, func(p infra) { p.Spec.AdditionalManifests = &providers.Reference{Name: "extra"} })
	testkit.WaitReady[infra](c, key)
	require.True(t, testkit.Exists[*corev1.ServiceAccount](c, "moving/first"))
	testkit.Edit(c, "moving/extra", func(extras *corev1.ConfigMap) { extras.Data = extra("second") })
	testkit.WaitGone[*corev1.ServiceAccount](c, "moving/first")
	assert.True(t, testkit.Exists[*corev1.ServiceAccount](c, "moving/second"))

	testkit.Edit(c, key, func(p infra) { p.Spec.FetchConfig.ComponentsDigest = build(1).Release().Digest() })
	assert.Contains(t, testkit.WaitStalled[infra](c, key).Message, "not that of spec.fetchConfig.componentsDigest")
}

func usesChartSettings(t *testing.T, c *testkit.Cluster, internet *providertest.Internet) {
	files := small{Name: "listed", Version: "v1.0.0"}.Release()
	const api = "api.github.com/repos/acme/private/releases/"
	internet.Serve(api+"tags/v1.0.0", func() []byte {
		return []byte(`{"assets":[{"id":1,"name":"all.yaml"},{"id":2,"name":"metadata.yaml"}]}`)
	})
	internet.Serve(api+"assets/1", func() []byte { return files.Components })
	internet.Serve(api+"assets/2", func() []byte { return files.Metadata })
	namespace(c, "listed")
	declare(c, providers.Infrastructure, "listed/listed", providers.Spec{})

	assert.Equal(t, "v1.0.0", testkit.WaitReady[infra](c, "listed/listed").Spec.Version, "the version is written back")
	assert.Equal(t, "mirror.example.com/capi/listed:v1.0.0", container(c, "listed/listed").Image)
	require.Len(t, requestsFor(internet, api), 3)
	assert.Equal(t, "Bearer for-everyone", requestsFor(internet, api)[0].Authorization)

	declare(c, providers.Infrastructure, "listed/unheard-of", providers.Spec{})
	testkit.WaitReason[infra](c, "listed/unheard-of", providers.ReasonFetchConfig)
}

func picksByVersion(t *testing.T, c *testkit.Cluster) {
	const key = "picky/picky"
	for _, version := range []string{"v1.9.0", "v1.10.0"} {
		offer(c, "picky", small{Name: "picky", Version: version}.Release())
	}
	offer(c, "picky", small{Name: "picky", Version: "v2.0.0", Contract: "v1beta2"}.Release())
	testkit.Create(c, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "picky", Name: "v0.1.0", Labels: map[string]string{"release": "yes"}}})
	declare(c, providers.Infrastructure, key, fromConfigMaps("v1.9.0"))
	assert.Equal(t, "v1.9.0", testkit.WaitReady[infra](c, key).Status.InstalledVersion)

	setVersion[infra](c, key, "")
	assert.Equal(t, "v1.9.0", testkit.WaitReady[infra](c, key).Spec.Version, "a version that is left out upgrades nothing")
	setVersion[infra](c, key, "v1.11.0")
	assert.Contains(t, testkit.WaitStalled[infra](c, key).Message, "[v2.0.0 v1.10.0 v1.9.0 v0.1.0]")
	offer(c, "picky", small{Name: "picky", Version: "v1.11.0"}.Release())
	testkit.WaitReady[infra](c, key)
}

func worksInParallel(_ *testing.T, c *testkit.Cluster, internet *providertest.Internet) {
	asked, answer := make(chan struct{}, 100), make(chan struct{})
	defer close(answer)
	internet.HandleFunc("slow.example.com/", func(w http.ResponseWriter, r *http.Request) {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-answer
		http.NotFound(w, r)
	})
	declareFromURL(c, "slow", "v1.0.0", "https://slow.example.com/all.yaml")
	c.Eventually(func(t *assert.CollectT) { assert.NotEmpty(t, asked) })
	installInfra(c, small{Name: "quick", Version: "v1.0.0"})
}

func obeysRateLimit(t *testing.T, c *testkit.Cluster, internet *providertest.Internet) {
	files := small{Name: "limited", Version: "v1.0.0"}.Release()
	var firstAsked, askedAgain atomic.Int64
	internet.Serve("limited.example.com/metadata.yaml", func() []byte { return files.Metadata })
	internet.HandleFunc("limited.example.com/all.yaml", func(w http.ResponseWriter, _ *http.Request) {
		if firstAsked.CompareAndSwap(0, time.Now().UnixNano()) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		askedAgain.CompareAndSwap(0, time.Now().UnixNano())
		_, _ = w.Write(files.Components)
	})
	testkit.WaitReady[infra](c, declareFromURL(c, "limited", "v1.0.0", "https://limited.example.com/all.yaml"))
	assert.GreaterOrEqual(t, time.Duration(askedAgain.Load()-firstAsked.Load()), 2*time.Second)
	c.Eventually(func(t *assert.CollectT) {
		assert.True(t, slices.ContainsFunc(testkit.List[*corev1.Event](c, "limited", ""), func(event *corev1.Event) bool {
			return event.Reason == providers.ReasonRateLimited && strings.Contains(event.Message, "limited.example.com limits the rate of requests until 2")
		}))
	})
}

func usesPreloaded(t *testing.T, c *testkit.Cluster, internet *providertest.Internet) {
	const key = "offline/aws"
	namespace(c, "offline")
	preloaded, err := small{Name: "offline", Version: "v2.0.0"}.Release().Preload(&providers.InfrastructureProvider{ObjectMeta: metav1.ObjectMeta{Namespace: "offline", Name: "aws"}})
	require.NoError(t, err)
	testkit.Create(c, preloaded)
	declare(c, providers.Infrastructure, key, providers.Spec{})
	assert.Equal(t, "v2.0.0", testkit.WaitReady[infra](c, key).Status.InstalledVersion)
	assert.Empty(t, requestsFor(internet, "provider-aws"))

	// It stood in for the built-in source, and for no other.
	testkit.Edit(c, key, func(p infra) {
		p.Spec.FetchConfig = &providers.FetchConfig{URL: "https://files.example.com/fork/all.yaml"}
	})
	assert.Contains(t, testkit.WaitStalled[infra](c, key).Message, "download all.yaml of v2.0.0: not found at files.example.com")
}

func repairsOffline(t *testing.T, c *testkit.Cluster, internet *providertest.Internet) {
	internet.ServeRelease("files.example.com/kept/v1.0.0", "all.yaml", small{Name: "kept", Version: "v1.0.0"})
	key := declareFromURL(c, "kept", "", "https://files.example.com/kept/v1.0.0/all.yaml")
	testkit.WaitReady[infra](c, key)
	c.KillService(service)
	testkit.Delete[*corev1.Service](c, key)
	testkit.WaitFor(c, key, func(*corev1.Service) bool { return true })
	assert.Len(t, requestsFor(internet, "/kept/"), 2)

	kept := testkit.List[*corev1.ConfigMap](c, "kept", "shoal.dev/release-of")[0]
	testkit.Edit(c, "kept/"+kept.Name, func(damaged *corev1.ConfigMap) { damaged.BinaryData["components"] = []byte("x") })
	testkit.WaitFor(c, "kept/"+kept.Name, func(mended *corev1.ConfigMap) bool { return len(mended.BinaryData["components"]) > 1 })
}
