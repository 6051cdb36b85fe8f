package source_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit/process"
)

// startRegistry runs the CNCF Distribution registry, with the login user:secret.
func startRegistry(t *testing.T) (address string) {
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		t.Skip("needs the program docker-registry, from Debian's package of that name")
	}
	dir := t.TempDir()
	address, err = process.FreeAddress()
	require.NoError(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "users"), append([]byte("user:"), hash...), 0o600))
	config := fmt.Sprintf("{version: 0.1, storage: {inmemory: {}}, http: {addr: %q}, auth: {htpasswd: {realm: test, path: %q}}}", address, filepath.Join(dir, "users"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	registry, err := process.Start(exec.Command(program, "serve", filepath.Join(dir, "config.yaml")), filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(func() { registry.Stop(0) })
	require.Eventually(t, func() bool { return strings.Contains(process.Tail(filepath.Join(dir, "log"), 10), "listening on") }, time.Minute, 20*time.Millisecond)
	return address
}

func TestOCIWithARealRegistry(t *testing.T) {
	t.Parallel()
	address := startRegistry(t)
	login := source.Access{Secret: map[string]string{source.OCIUsernameKey: "user", source.OCIPasswordKey: "secret\n"}}
	open := func(suffix string, kind providers.Type, access source.Access) *source.Registry {
		registry, err := new(source.Network).OCI("http://"+address+"/capi/metal"+suffix, kind, "metal", access)
		require.NoError(t, err)
		return registry
	}
	want := metal.Release()
	pinned, err := open(":v1.0.0", providers.Type{}, login).Publish(t.Context(), map[string][]byte{
		"metadata.yaml": want.Metadata, "components.yaml": []byte("general"), "infrastructure-components.yaml": []byte("of the kind"),
		"infrastructure-metal-v1.0.0-components.yaml": want.Components, "controlplane-components.yaml": want.Components,
	})
	require.NoError(t, err)

	pullSecret := source.Access{DockerConfigs: [][]byte{
		[]byte(`{"auths": {"other.example.com": {"username": "a", "password": "b"}}}`),
		fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte("user:secret"))),
	}}
	for _, from := range []*source.Registry{
		open("", providers.Infrastructure, login), open(":v1.0.0", providers.Infrastructure, pullSecret),
		open(":moved@"+pinned, providers.Infrastructure, login), open("@"+pinned, providers.ControlPlane, login),
	} {
		downloaded, err := from.Download(t.Context(), "v1.0.0")
		require.NoError(t, err)
		assert.Equal(t, want, downloaded)
	}
	newest, err := source.Newest(t.Context(), open("", providers.Addon, login), "")
	require.NoError(t, err)
	assert.Equal(t, &release.Release{Version: "v1.0.0", Metadata: want.Metadata, Components: []byte("general")}, newest)

	_, err = open("", providers.Infrastructure, login).Download(t.Context(), "v9.0.0")
	assert.ErrorIs(t, err, source.ErrNotFound)
	for _, access := range []source.Access{{}, {Secret: map[string]string{source.OCIUsernameKey: "user", source.OCIPasswordKey: "wrong"}}} {
		_, err = open("", providers.Infrastructure, access).Download(t.Context(), "v1.0.0")
		assert.ErrorContains(t, err, "401 Unauthorized: check the credentials")
	}
}

// serveRegistry has what a registry with a password file doesn't do: tokens, and blobs on another host.
func (o online) serveRegistry(blob http.HandlerFunc) {
	manifest := ocispec.Manifest{MediaType: ocispec.MediaTypeImageManifest}
	for title, content := range map[string][]byte{"metadata.yaml": metal.Release().Metadata, "components.yaml": metal.Release().Components} {
		layer := ocispec.Descriptor{Digest: digest.FromBytes(content), Size: int64(len(content)), Annotations: map[string]string{ocispec.AnnotationTitle: title}}
		if manifest.Layers = append(manifest.Layers, layer); blob == nil {
			o.Serve("blobs.registry.example.com/"+layer.Digest.String(), func() []byte { return content })
		}
	}
	if blob != nil {
		o.Handle("blobs.registry.example.com/", blob)
	}
	o.HandleFunc("POST login.example.com/token", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(o.t, []string{"refresh_token", "refresh", "repository:metal:pull"}, []string{r.FormValue("grant_type"), r.FormValue("refresh_token"), r.FormValue("scope")})
		fmt.Fprint(w, `{"access_token": "access"}`)
	})
	o.HandleFunc("registry.example.com/v2/metal/{kind}/{reference}", func(w http.ResponseWriter, r *http.Request) {
		switch encoded, _ := json.Marshal(manifest); {
		case r.Header.Get("Authorization") != "Bearer access":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://login.example.com/token",service="registry",scope="repository:metal:pull"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.PathValue("kind") == "blobs":
			http.Redirect(w, r, "https://blobs.registry.example.com/"+r.PathValue("reference"), http.StatusTemporaryRedirect)
		default:
			w.Header().Set("Content-Type", manifest.MediaType)
			w.Header().Set("Docker-Content-Digest", digest.FromBytes(encoded).String())
			_, _ = w.Write(encoded)
		}
	})
}

func (o online) openRegistry(secret ...string) source.Source {
	registry, err := o.network.OCI("oci://registry.example.com/metal", providers.Infrastructure, "metal", o.access(secret...))
	require.NoError(o.t, err)
	return registry
}

func TestOCITokens(t *testing.T) {
	o := connect(t)
	o.serveRegistry(nil)
	o.assertServesMetal(o.openRegistry(source.OCIRefreshKey, "refresh"))
	o.assertServesMetal(o.openRegistry(source.OCIAccessKey, "access"))
	assert.Equal(t, map[string]string{"registry.example.com": "Bearer access", "login.example.com": "", "blobs.registry.example.com": ""}, o.tokensSeen())
}

func TestOCIBrokenBlobs(t *testing.T) {
	components := metal.Release().Components
	for want, blob := range map[string]http.HandlerFunc{
		"mismatched digest": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, len(components))) },
		"unexpected EOF":    func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(components[:len(components)-1]) },
		"limits the rate":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
	} {
		t.Run(want, func(t *testing.T) {
			o := connect(t)
			o.serveRegistry(blob)
			_, err := o.openRegistry(source.OCIAccessKey, "access").Download(t.Context(), "v1.0.0")
			assert.ErrorContains(t, err, want)
			assert.NotEqual(t, problem.Fix, problem.Of(err, "").Remedy)
		})
	}
}

func TestOCIRefreshTokenFollowsNoRedirect(t *testing.T) {
	o := connect(t)
	o.HandleFunc("registry.example.com/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://login.example.com/token",service="registry"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	o.Handle("login.example.com/", http.RedirectHandler("https://other.example.com/token", http.StatusTemporaryRedirect))
	_, err := o.openRegistry(source.OCIRefreshKey, "refresh").Download(t.Context(), "v1.0.0")
	assert.ErrorContains(t, err, "another origin")
	assert.NotContains(t, o.tokensSeen(), "other.example.com")
}

func TestOCIListingEnds(t *testing.T) {
	o := connect(t)
	o.HandleFunc("registry.example.com/v2/metal/tags/list", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "<"+r.URL.Path+`?last=a>; rel="next"`)
		fmt.Fprint(w, `{"tags": []}`)
	})
	_, _, err := o.openRegistry().Versions(t.Context())
	assert.ErrorContains(t, err, "over 100 pages")
}
