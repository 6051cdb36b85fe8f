package source_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/internal/providertest"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
)

const (
	gitHubURL = "https://github.com/acme/metal/releases/latest/all.yaml"
	downloads = "github.com/acme/metal/releases/download/"
	api       = "api.github.com/repos/acme/metal/releases"
)

var metal = providertest.Provider{Name: "metal", Version: "v1.0.0"}

type online struct {
	*providertest.Internet
	t       *testing.T
	network *source.Network
}

func connect(t *testing.T) online {
	t.Parallel()
	internet := providertest.NewInternet(t)
	return online{internet, t, &source.Network{Proxy: internet.Proxy}}
}

func (o online) access(secret ...string) source.Access {
	access := source.Access{Secret: map[string]string{source.CAKey: o.CA}}
	for pair := range slices.Chunk(secret, 2) {
		access.Secret[pair[0]] = pair[1]
	}
	return access
}

func (o online) open(address string, secret ...string) source.Source {
	opened, err := o.network.URL(address, providers.Infrastructure, "metal", o.access(secret...))
	require.NoError(o.t, err)
	return opened
}

func (o online) assertServesMetal(from source.Source) {
	o.t.Helper()
	downloaded, err := from.Download(o.t.Context(), metal.Version)
	require.NoError(o.t, err)
	assert.Equal(o.t, metal.Release(), downloaded)
}

func (o online) redirect(pattern, folder string) {
	o.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, folder+"/"+r.PathValue("file")+"?signature=signed", http.StatusFound)
	})
}

// tokensSeen maps hosts to the credentials that they got.
func (o online) tokensSeen() map[string]string {
	seen := map[string]string{}
	for _, request := range o.Requests() {
		host, _, _ := strings.Cut(request.Address, "/")
		seen[host] = max(seen[host], request.Authorization)
	}
	return seen
}

// Fault 10.
func TestGitHubPinnedVersionIsTwoAnonymousDownloads(t *testing.T) {
	o := connect(t)
	o.redirect(downloads+"v1.0.0/{file}", "https://objects.example.com/a")
	o.ServeRelease("objects.example.com/a", "all.yaml", metal)
	o.assertServesMetal(o.open(gitHubURL, source.GitHubTokenKey, "secret"))
	assert.Len(t, o.Requests(), 4)
	assert.Equal(t, map[string]string{"github.com": "", "objects.example.com": ""}, o.tokensSeen())
}

func TestGitHubPrivateRepository(t *testing.T) {
	o := connect(t)
	o.HandleFunc(api+"/tags/v1.0.0", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"assets": [{"id": 1, "name": "metadata.yaml"}, {"id": 2, "name": "all.yaml"}]}`)
	})
	// An asset comes with 200 or through 302, and only to who asks for its bytes.
	o.HandleFunc(api+"/assets/{id}", func(w http.ResponseWriter, r *http.Request) {
		if assert.Equal(t, "application/octet-stream", r.Header.Get("Accept")); r.PathValue("id") == "1" {
			_, _ = w.Write(metal.Release().Metadata)
		} else {
			http.Redirect(w, r, "https://objects.example.com/a/all.yaml", http.StatusFound)
		}
	})
	o.ServeRelease("objects.example.com/a", "all.yaml", metal)
	o.assertServesMetal(o.open(gitHubURL, source.GitHubTokenKey, "secret\r\n"))
	assert.Equal(t, map[string]string{"github.com": "", "api.github.com": "Bearer secret", "objects.example.com": ""}, o.tokensSeen())

	_, err := o.open(gitHubURL, source.GitHubTokenKey, "expired").Download(t.Context(), "v1.0.0")
	assert.Equal(t, providers.ReasonGitHubToken, problem.Of(err, "").Reason)
	_, err = o.open(gitHubURL).Download(t.Context(), "v1.0.0")
	assert.ErrorIs(t, err, source.ErrNotFound)
}

func TestGitHubNewest(t *testing.T) {
	o := connect(t)
	pages := [][]map[string]any{
		{{"tag_name": "v1.0.1"}, {"tag_name": "v3.0.0", "draft": true}, {"tag_name": "v2.2.0-rc.0"}, {"tag_name": "nightly"}},
		{{"tag_name": "v2.1.0"}, {"tag_name": "v2.0.0"}, {"tag_name": "v1.0.2"}},
	}
	o.HandleFunc(api, func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		if page < 2 {
			w.Header().Set("Link", `<https://`+api+`?page=2>; rel="next", <https://`+api+`?page=2>; rel="last"`)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(pages[max(page-1, 0)]))
	})
	// v2.1.0 has a tag and no files yet.
	for _, version := range []string{"v1.0.1", "v1.0.2", "v2.0.0", "v2.2.0-rc.0", "v3.0.0"} {
		o.Serve(downloads+version+"/{file}", func() []byte {
			return []byte("releaseSeries: [{major: 1, minor: 0, contract: v1beta1}, {major: 2, minor: 0, contract: v1beta2}]")
		})
	}
	for coreContract, want := range map[string]string{"": "v2.0.0", "v1beta2": "v2.0.0", "v1beta1": "v1.0.2"} {
		newest, err := source.Newest(t.Context(), o.open(gitHubURL), coreContract)
		require.NoError(t, err)
		assert.Equal(t, want, newest.Version)
	}
}

func TestRateLimits(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		code    int
		headers map[string]string
		pause   time.Duration
	}{
		"primary":      {403, map[string]string{"x-ratelimit-remaining": "0", "x-ratelimit-reset": fmt.Sprint(now.Add(time.Hour).Unix())}, time.Hour},
		"secondary":    {403, map[string]string{"retry-after": "900", "x-ratelimit-remaining": "7", "x-ratelimit-reset": "1"}, 15 * time.Minute},
		"until a date": {429, map[string]string{"retry-after": now.Add(time.Hour).UTC().Format(http.TimeFormat)}, time.Hour},
		"unexplained":  {429, nil, time.Minute},
		"no limit":     {403, map[string]string{"x-ratelimit-remaining": "7", "x-ratelimit-reset": "1"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			o := connect(t)
			o.HandleFunc(api, func(w http.ResponseWriter, _ *http.Request) {
				for key, value := range test.headers {
					w.Header().Set(key, value)
				}
				w.WriteHeader(test.code)
			})
			_, _, err := o.open(gitHubURL).Versions(t.Context())
			if test.pause == 0 {
				assert.ErrorContains(t, err, "403 Forbidden: check the credentials")
				return
			}
			assert.Equal(t, providers.ReasonRateLimited, problem.Of(err, "").Reason)
			assert.InEpsilon(t, test.pause, problem.Of(err, "").Recheck, 0.5)
			_, _, again := o.open(gitHubURL).Versions(t.Context())
			assert.EqualError(t, again, err.Error())
			assert.Len(t, o.Requests(), 1, "nothing is sent during the pause")
			_, _, _ = o.open(gitHubURL, source.GitHubTokenKey, "own quota").Versions(t.Context())
			assert.Len(t, o.Requests(), 2)
		})
	}
}

func TestGitLab(t *testing.T) {
	o := connect(t)
	o.redirect("gitlab.example.com/api/v4/projects/acme%2Fmetal/packages/generic/capi/v1.0.0/{file}", "https://storage.gitlab.example.com/a")
	o.ServeRelease("storage.gitlab.example.com/a", "all.yaml", metal)
	from := o.open("https://gitlab.example.com/api/v4/projects/acme%2Fmetal/packages/generic/capi/v0.9.0/all.yaml", source.GitLabTokenKey, "secret")
	o.assertServesMetal(from)
	assert.Equal(t, map[string]string{"gitlab.example.com": "Bearer secret", "storage.gitlab.example.com": ""}, o.tokensSeen(), "not even a subdomain gets the token")
	versions, pinned, err := from.Versions(t.Context())
	assert.Equal(t, []any{[]string{"v0.9.0"}, true, nil}, []any{versions, pinned, err})
}

func TestAddresses(t *testing.T) {
	o := connect(t)
	o.ServeRelease(downloads+"v1.0.0", "infrastructure-components.yaml", metal)
	o.ServeRelease("files.example.com/metal/v1.0.0", "all.yaml", metal)
	o.ServeRelease("files.example.com/flat", "v1.0.0.yaml", metal)
	for _, address := range []string{
		"https://github.com/acme/metal/releases", " https://GitHub.com/acme/metal/\n", "https://github.com/acme/metal/releases/tag/v0.1.0",
		"https://github.com/acme/metal/releases/download/v0.1.0/infrastructure-components.yaml",
		"https://github.com/acme/metal/releases/latest/download/infrastructure-components.yaml",
		"https://files.example.com/metal/v0.1.0/all.yaml", "https://files.example.com/metal/{version}/all.yaml",
		"https://files.example.com/flat/{version}.yaml", "https://files.example.com/flat/v1.0.0.yaml",
	} {
		o.assertServesMetal(o.open(address, source.GitHubTokenKey, "secret", source.GitLabTokenKey, "secret"))
	}
	assert.Equal(t, map[string]string{"github.com": "", "files.example.com": ""}, o.tokensSeen())

	for address, want := range map[string]string{
		"http://files.example.com/all.yaml": "must start with https://", "file:///all.yaml": "must start with https://",
		"https://me:hunter2@files.example.com/all.yaml": "neither a login nor a query", "https://files.example.com/metal/": "must end in the name",
		"https://github.com/acme": "a GitHub URL must be", "https://github.com/acme/metal/releases/all.yaml": "a GitHub URL must be",
	} {
		_, err := o.network.URL(address, providers.Infrastructure, "metal", source.Access{})
		assert.ErrorContains(t, err, want, address)
	}
}

func cutOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "1000")
	fmt.Fprint(w, "kind: half")
}

func TestBrokenAnswers(t *testing.T) {
	o := connect(t)
	for name, test := range map[string]struct {
		answer  http.HandlerFunc
		message string
		remedy  problem.Remedy
	}{
		"cut-off": {cutOff, "unexpected EOF", problem.Retry},
		"down":    {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, "answered 502", problem.Retry},
		"endless": {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, zeros{}) }, "limit of 16 MiB", problem.Fix},
		"loop":    {http.RedirectHandler("all.yaml?signature=signed", http.StatusFound).ServeHTTP, "10 redirects", problem.Retry},
		"plain":   {http.RedirectHandler("http://files.example.com/?signature=signed", http.StatusFound).ServeHTTP, "away from HTTPS", problem.Retry},
	} {
		for _, address := range []string{
			"files.example.com/" + name + "/", "github.com/acme/" + name + "/releases/download/v1.0.0/",
			"gitlab.example.com/api/v4/projects/1/packages/generic/" + name + "/v1.0.0/",
		} {
			o.Handle(address+"all.yaml", test.answer)
			_, err := o.open("https://"+address+"all.yaml").Download(t.Context(), "v1.0.0")
			require.ErrorContains(t, err, test.message, address)
			assert.NotContains(t, err.Error(), "signed")
			assert.Equal(t, test.remedy, problem.Of(err, "").Remedy, address)
		}
	}
	_, err := o.open("https://files.example.com/all.yaml", source.CAKey, "").Download(t.Context(), "v1.0.0")
	assert.ErrorContains(t, err, "unknown authority")
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestBuiltinAgreesWithClusterctl(t *testing.T) {
	if os.Getenv("SHOAL_UPSTREAM") == "" {
		t.Skip("needs clusterctl's table in $SHOAL_UPSTREAM")
	}
	table, err := os.ReadFile(filepath.Join(os.Getenv("SHOAL_UPSTREAM"), "providers/builtin-providers/clusterctl-v1.14.0.tsv"))
	require.NoError(t, err)
	for row := range slices.Chunk(strings.Fields(string(table))[3:], 3) {
		kind := providers.Types[slices.IndexFunc(providers.Types, func(kind providers.Type) bool { return kind.Kind == row[0] })]
		address, _ := source.Builtin(kind, row[1])
		assert.Equal(t, row[2], address)
	}
}
