package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit/crdcheck"
)

func TestCRDsOnlyAdd(t *testing.T) {
	for _, kind := range providers.Types {
		original := upstreamFiles(t, "crds/operator-v0.28.0/*_"+kind.Resource+".yaml")[0]
		ours := "../../../../charts/provider-installer/templates/crds/" + kind.Resource + "." + providers.GroupVersion.Group + ".yaml"
		// The original never writes two conditions of one type either.
		assert.Equal(t, []string{
			"v1alpha2.status.conditions: x-kubernetes-list-map-keys is [type], and was <nil>",
			"v1alpha2.status.conditions: x-kubernetes-list-type is map, and was <nil>",
		}, crdcheck.Narrowings(crdcheck.Read(t, original), crdcheck.Read(t, ours)))
	}
}
