package controller_test

import (
	"testing"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit/crdcheck"
)

func TestCRDsOnlyAdd(t *testing.T) {
	for _, kind := range providers.Types {
		original := upstreamFiles(t, "crds/operator-v0.28.0/*_"+kind.Resource+".yaml")[0]
		ours := "../../../../charts/provider-installer/templates/crds/" + kind.Resource + "." + providers.GroupVersion.Group + ".yaml"
		crdcheck.AssertSuperset(t, crdcheck.Read(t, original), crdcheck.Read(t, ours))
	}
}
