package controller_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
)

func upstreamFiles(t testing.TB, pattern string) []string {
	if os.Getenv("SHOAL_UPSTREAM") == "" {
		t.Skip("needs the real releases in $SHOAL_UPSTREAM")
	}
	files, err := filepath.Glob(filepath.Join(os.Getenv("SHOAL_UPSTREAM"), "providers", pattern))
	require.NoError(t, err)
	require.NotEmpty(t, files, pattern)
	return files
}

func unpacked(t testing.TB, file string) []byte {
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	if strings.HasSuffix(file, ".gz") {
		reader, err := gzip.NewReader(bytes.NewReader(content))
		require.NoError(t, err)
		content, err = io.ReadAll(reader)
		require.NoError(t, err)
	}
	return content
}

func TestUpstream(t *testing.T) {
	t.Parallel()
	folders := upstreamFiles(t, "releases/*/*")
	c := testkit.Start(t, testkit.Options{Nodes: 1})
	for _, file := range upstreamFiles(t, "crds/cert-manager-*/*") {
		c.Apply(string(unpacked(t, file)))
	}
	c.Install(service)
	assert.Greater(t, countAccepted(t, c, upstreamFiles(t, "samples/[de]*/*.yaml")...), 50)

	for _, folder := range folders {
		label, version := filepath.Base(filepath.Dir(folder)), filepath.Base(folder)
		components := upstreamFiles(t, filepath.Join("releases", label, version, "*components*"))[0]
		offer(c, label, &release.Release{Version: version, Components: unpacked(t, components), Metadata: unpacked(t, filepath.Join(folder, release.MetadataFile))})
	}
	testkit.Create(c, secret("infrastructure-aws", "variables", map[string]string{"AWS_B64ENCODED_CREDENTIALS": "c2ltdWxhdGVk", "AWS_CONTROLLER_IAM_ROLE": "arn:aws:iam::1:role/capa"}))

	var declared []providers.Provider
	want := func(kind providers.Type, name, version string) {
		spec := fromConfigMaps(version)
		if name == "aws" {
			spec.ConfigSecret = &providers.Reference{Name: "variables"}
		}
		declared = append(declared, declare(c, kind, kind.ManifestLabel(name)+"/"+name, spec))
	}
	for _, version := range []string{"v1.8.0", "v1.10.3", "v1.11.0", "v1.12.0"} {
		want(providers.Core, providers.CoreName, version)
		want(providers.Bootstrap, "kubeadm", version)
		want(providers.ControlPlane, "kubeadm", version)
		switch version {
		case "v1.10.3":
			want(providers.Infrastructure, "aws", "v2.8.4")
			fallthrough
		case "v1.12.0":
			want(providers.Infrastructure, "docker", version)
		}
		assert.Equal(t, version, testkit.WaitReady[core](c, "cluster-api/cluster-api").Status.InstalledVersion)
		testkit.WaitReady[*providers.BootstrapProvider](c, "bootstrap-kubeadm/kubeadm")
		testkit.WaitReady[*providers.ControlPlaneProvider](c, "control-plane-kubeadm/kubeadm")
		for _, provider := range testkit.List[infra](c, "", "") {
			testkit.WaitReady[infra](c, cluster.KeyOf(provider))
		}
		assert.Contains(t, container(c, "cluster-api/capi-controller-manager").Image, version)
	}
	assert.Equal(t, []string{"v1beta1", "v1beta2"}, storedVersions(c, "clusters.cluster.x-k8s.io"))
	account := testkit.Get[*corev1.ServiceAccount](c, "infrastructure-aws/capa-controller-manager")
	assert.Equal(t, "arn:aws:iam::1:role/capa", account.Annotations["eks.amazonaws.com/role-arn"])

	requests := c.Record()
	c.KillService(service)
	testkit.Delete[*corev1.Service](c, "cluster-api/capi-webhook-service")
	testkit.WaitFor(c, "cluster-api/capi-webhook-service", func(*corev1.Service) bool { return true })
	c.Settle(service)
	assert.Len(t, requests().By(c.User(service)).Writes().Except("leases"), 1, "real objects show no false drift")

	for _, provider := range declared[3:8] { // Each of the five, once.
		c.Must(c.Delete(c.Context(), provider))
	}
	testkit.WaitGone[core](c, "cluster-api/cluster-api")
	c.Eventually(func(t *assert.CollectT) { assert.Empty(t, leftovers(t, c, providers.ProviderLabel)) })
	assert.NotEmpty(t, storedVersions(c, "awsclusters.infrastructure.cluster.x-k8s.io"))
}

// countAccepted tries the providers in the files. It stores none, as they name sources on the internet.
func countAccepted(t *testing.T, c *testkit.Cluster, files ...string) (accepted int) {
	for _, file := range files {
		objects, err := cluster.Parse(string(unpacked(t, file)))
		require.NoError(t, err, file)
		for _, object := range objects {
			if object.GetAPIVersion() != providers.GroupVersion.String() {
				continue
			}
			object.SetNamespace("kube-public")
			client, err := c.Resource(object)
			require.NoError(t, err)
			_, err = client.Create(c.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
			if assert.NoError(t, err, file) {
				accepted++
			}
		}
	}
	return accepted
}
