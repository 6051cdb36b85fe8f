package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/internal/rules"
	"shoal.dev/shared/api/providers"
)

func provider(kind providers.Type, key, installed, version string) providers.Provider {
	p := kind.New()
	namespace, name, _ := strings.Cut(key, "/")
	p.SetNamespace(namespace)
	p.SetName(name)
	p.SetCreationTimestamp(metav1.NewTime(time.Unix(int64(len(namespace)), 0))) // The shorter namespace is the older.
	spec, status := p.Parts()
	spec.Version, status.InstalledVersion = version, installed
	return p
}

func TestPreflight(t *testing.T) {
	infra := func(key, installed, version string) providers.Provider {
		return provider(providers.Infrastructure, key, installed, version)
	}
	for name, test := range map[string]struct {
		provider, other providers.Provider
		entry           rules.Entry
		reason          string
	}{
		"no version":                 {provider: infra("a/x", "", "")},
		"a partial version":          {provider: infra("a/x", "", "v1.2"), reason: providers.ReasonVersionFormat},
		"a lower patch":              {provider: infra("a/x", "v1.2.3", "v1.2.0")},
		"a lower minor":              {provider: infra("a/x", "v1.10.0", "v1.9.9"), reason: providers.ReasonDowngrade},
		"a lower minor, restored":    {provider: infra("a/x", "", "v1.9.9"), entry: rules.Entry{Namespace: "a", Label: "infrastructure-x", Version: "v1.10.0"}, reason: providers.ReasonDowngrade},
		"three minors of the core":   {provider: provider(providers.Core, "a/cluster-api", "v1.10.0", "v1.13.0")},
		"four minors of the core":    {provider: provider(providers.Core, "a/cluster-api", "v1.10.0", "v1.14.0"), reason: providers.ReasonUpgrade},
		"four minors of another":     {provider: infra("a/x", "v1.10.0", "v1.14.0")},
		"a misnamed core":            {provider: provider(providers.Core, "a/capi", "", ""), reason: providers.ReasonCoreName},
		"a name too long":            {provider: infra("a/"+strings.Repeat("x", 60), "", ""), reason: providers.ReasonUnknownProvider},
		"the older of two":           {provider: infra("z/x", "", ""), other: infra("aa/x", "", "")},
		"the younger of two":         {provider: infra("aa/x", "", ""), other: infra("z/x", "", ""), reason: providers.ReasonDuplicate},
		"older than the installed":   {provider: infra("z/x", "", ""), other: infra("aa/x", "v1.0.0", ""), reason: providers.ReasonDuplicate},
		"the same name, other kind":  {provider: infra("aa/x", "", ""), other: provider(providers.Addon, "z/x", "v1.0.0", "")},
		"installed elsewhere by CLI": {provider: infra("a/x", "", ""), entry: rules.Entry{Namespace: "b", Label: "infrastructure-x"}, reason: providers.ReasonDuplicate},
	} {
		cluster := rules.Cluster{Providers: []providers.Provider{test.provider}, Entries: []rules.Entry{test.entry}}
		if test.other != nil {
			cluster.Providers = append(cluster.Providers, test.other)
		}
		assert.Equal(t, test.reason, problem.Of(cluster.Preflight(test.provider), "").Reason, name)
	}
}

// Fault 4.
func TestCheckContractNamesTheBlocker(t *testing.T) {
	core, modern := provider(providers.Core, "a/cluster-api", "", ""), provider(providers.Addon, "a/helm", "v1.0.0", "")
	_, status := modern.Parts()
	status.Contract = "v1beta2"
	cluster := rules.Cluster{Providers: []providers.Provider{core, modern, provider(providers.IPAM, "a/never-fetched", "", "")}}
	assert.NoError(t, cluster.CheckContract(core, "v1.11.0", "v1beta2"))
	assert.EqualError(t, cluster.CheckContract(core, "v1.10.0", "v1beta1"), "v1.10.0 has contract v1beta1, which these can't work with: AddonProvider a/helm (v1beta2)")
}
