package source

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
)

const versionPlaceholder = "{version}"

var gitLabPackage = regexp.MustCompile(`^/api/v4/projects/[^/]+/packages/generic/[^/]+/[^/]+/[^/]+$`)

// URL returns the source at an HTTPS address. It makes no request.
func (n *Network) URL(address string, kind providers.Type, name string, access Access) (Source, error) {
	placeholder := url.PathEscape(versionPlaceholder)
	parsed, err := url.Parse(strings.ReplaceAll(strings.TrimSpace(address), versionPlaceholder, placeholder))
	switch {
	case err != nil:
		return nil, badAddress("the URL is malformed: %w", withoutURL(err))
	case parsed.Scheme != "https" || parsed.Host == "":
		return nil, badAddress("the URL must start with https:// and a host")
	case parsed.User != nil || parsed.RawQuery != "":
		return nil, badAddress("the URL must hold neither a login nor a query, as it is shown in status")
	}
	client, err := n.client(access)
	if err != nil {
		return nil, err
	}
	path := strings.Split(strings.Trim(parsed.EscapedPath(), "/"), "/")
	if strings.EqualFold(parsed.Host, "github.com") && (len(path) < 3 || path[2] == "releases") {
		return newGitHub(client, path, componentsFile(kind, name), access.get(GitHubTokenKey))
	}
	if strings.HasSuffix(parsed.Path, "/") || parsed.Path == "" {
		return nil, badAddress("the URL must end in the name of the components file")
	}

	server := &fileServer{client: client, origin: "https://" + parsed.Host + "/", path: path}
	versionAt := -1
	for i, segment := range path[:len(path)-1] {
		if release.IsVersion(segment) {
			versionAt = i
		}
	}
	if gitLabPackage.MatchString(parsed.EscapedPath()) {
		server.token, versionAt = access.get(GitLabTokenKey), len(path)-2
	}
	if versionAt >= 0 && !strings.Contains(parsed.Path, versionPlaceholder) {
		server.version, path[versionAt] = path[versionAt], placeholder
	}
	return server, nil
}

// fileServer has both files in one folder. GitLab's generic packages are that too.
type fileServer struct {
	client *http.Client
	origin string
	// path holds escaped segments, as GitLab's project path must stay escaped.
	path    []string
	version string
	token   string
}

func (s *fileServer) Versions(context.Context) ([]string, bool, error) {
	return []string{s.version}, true, nil
}

func (s *fileServer) Download(ctx context.Context, version string) (*release.Release, error) {
	path := slices.Clone(s.path)
	for i := range path {
		path[i] = strings.ReplaceAll(path[i], url.PathEscape(versionPlaceholder), url.PathEscape(version))
	}
	folder, components := path[:len(path)-1], path[len(path)-1]
	return downloadBoth(version, release.MetadataFile, components, func(file string) ([]byte, error) {
		body, _, err := get(ctx, s.client, s.origin+strings.Join(slices.Concat(folder, []string{file}), "/"), s.token, "*/*")
		return body, err
	})
}
