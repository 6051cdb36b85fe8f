package command_test

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
)

const providerComponents = `
{apiVersion: v1, kind: Secret, metadata: {name: credentials}, stringData: {password: "${PASSWORD}", user: administrator}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {release: %[1]s, login: "admin:${PASSWORD}"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: only-in-%[1]s}}`

const variables = "{apiVersion: v1, kind: Secret, metadata: {name: variables, namespace: shoal-system}, stringData: {PASSWORD: %s}}\n---\n"

func TestProvider(t *testing.T) {
	cluster.Register(providers.AddToScheme)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.URL + "/capi/core"
	c := testkit.Start(t, testkit.Options{Nodes: 1})
	assert.Contains(t, expect(c, cli.Failure, "provider upgrade plan"), "is it installed?")
	// The built-in source of the core is replaced by one that can't be reached, as in an air gap.
	c.Install("provider-installer", "clusterctl.providers[0].name=cluster-api", "clusterctl.providers[0].type=CoreProvider", "clusterctl.providers[0].url=https://"+server.Listener.Addr().String()+"/all.yaml")

	for _, version := range []string{"v1.0.0", "v1.1.0"} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "core-components.yaml"), fmt.Appendf(nil, providerComponents, version), 0o600))
		assert.Contains(t, expect(c, cli.Failure, "provider publish -u "+repository+":"+version+" -d "+dir), "no file's name ends in metadata.yaml")
		metadata := "releaseSeries: [{major: 1, minor: 0, contract: v1beta1}, {major: 1, minor: 1, contract: v1beta2}]"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "metadata.yaml"), []byte(metadata), 0o600))
		assert.Contains(t, expect(c, cli.Success, "provider publish -u "+repository+":"+version+" -d "+dir), version+"@sha256:")
	}

	manifests, err := cluster.Parse(expect(c, cli.Success, "provider init --dry-run -i aws:v2.8.4 --addon helm:addons"))
	require.NoError(t, err)
	var declared []string
	for _, object := range manifests {
		if object.GetKind() != "Namespace" {
			declared = append(declared, cluster.KeyOf(object))
		}
	}
	assert.Equal(t, []string{"capi-system/cluster-api", "kubeadm-bootstrap-system/kubeadm", "kubeadm-control-plane-system/kubeadm", "aws-infrastructure-system/aws", "addons/helm"}, declared)
	assert.Contains(t, expect(c, cli.Failure, "provider init --dry-run -i aws:ns:2.8"), "not a full semantic version")

	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: capi-system}}\n" + expect(c, cli.Success, "provider preload --core cluster-api:v1.0.0 -u "+repository))
	const initCore = "provider init -b - -c - --core cluster-api --config-secret variables:shoal-system"
	assert.Contains(t, expect(c, cli.NeedsAttention, initCore), "Secret shoal-system/variables, which does not exist")
	c.Apply(fmt.Sprintf(variables, "hunter2"))
	testkit.WaitReady[*providers.CoreProvider](c, "capi-system/cluster-api")
	assert.Contains(t, expect(c, cli.Success, initCore), "v1.0.0 is installed and available")
	assert.Contains(t, expect(c, cli.Success, "provider preload --existing"), "name: core-cluster-api-v1.0.0")
	assert.Contains(t, expect(c, cli.Success, "provider upgrade plan"), "its source can't be listed")

	core := func(version string) string {
		return fmt.Sprintf(`{apiVersion: operator.cluster.x-k8s.io/v1alpha2, kind: CoreProvider, metadata: {name: cluster-api, namespace: capi-system},
  spec: {version: %s, fetchConfig: {oci: %q}, configSecret: {name: variables, namespace: shoal-system}}}`, version, repository)
	}
	testkit.Edit(c, "capi-system/cluster-api", func(p *providers.CoreProvider) { p.Spec.FetchConfig = &providers.FetchConfig{OCI: repository} })
	testkit.WaitReady[*providers.CoreProvider](c, "capi-system/cluster-api")
	assert.Equal(t, "CoreProvider capi-system cluster-api v1.0.0 v1.1.0 v1beta2", strings.Join(strings.Fields(expect(c, cli.Success, "provider upgrade plan"))[7:], " "))

	requests := c.Record()
	assert.False(t, plan(c, core("v1.0.0")).Changes)
	assert.Contains(t, plan(c, core("v0.9.0")).Refusal, "v1.0.0 is installed and has run")
	upgrade := run(c, fmt.Sprintf(variables, "swordfish")+core("v1.1.0"), "plan -f -")
	t.Log(upgrade.out, upgrade.err)
	for _, want := range []string{
		"v1.0.0 to v1.1.0: 1 to create, 3 to change, 1 to delete", "delete ServiceAccount capi-system/only-in-v1.0.0",
		"+  release: v1.1.0", "-  login: admin:${old PASSWORD}", "+  login: admin:${PASSWORD}", "+  password: (masked, new)", "   user: (masked)",
	} {
		assert.Contains(t, upgrade.out, want)
	}
	assert.NotRegexp(t, "hunter2|swordfish|aHVudGVy|c3dvcmRm", upgrade.out)
	assert.Empty(t, requests().To("coreproviders", "configmaps", "secrets", "serviceaccounts", "providers").Writes())
}
