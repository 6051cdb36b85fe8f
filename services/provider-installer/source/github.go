package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
)

const (
	gitHubAPI = "https://api.github.com/"
	maxPages  = 20
)

var nextPage = regexp.MustCompile(`<([^>]+)>;\s*rel="next"`)

type gitHub struct {
	client     *http.Client
	repository string
	tag        string
	file       string
	token      string
}

type gitHubRelease struct {
	Tag    string `json:"tag_name"`
	Draft  bool   `json:"draft"`
	Assets []struct {
		ID   int64  `json:"id"`
		Name string `json:"name"`
	} `json:"assets"`
}

// newGitHub takes clusterctl's form of the address, and those that a browser shows.
func newGitHub(client *http.Client, path []string, usualFile, token string) (Source, error) {
	malformed := badAddress("a GitHub URL must be https://github.com/<owner>/<repository>/releases/<latest or tag>/<components file>")
	if len(path) < 2 {
		return nil, malformed
	}
	source := &gitHub{client: client, repository: path[0] + "/" + path[1], tag: "latest", file: usualFile, token: token}
	rest := slices.DeleteFunc(path[min(3, len(path)):], func(segment string) bool { return segment == "download" || segment == "tag" })
	switch len(rest) {
	case 0:
	case 1:
		source.tag = rest[0]
	case 2:
		source.tag, source.file = rest[0], rest[1]
	default:
		return nil, malformed
	}
	if strings.HasSuffix(source.tag, ".yaml") {
		return nil, malformed
	}
	return source, nil
}

func (g *gitHub) Versions(ctx context.Context) (tags []string, pinned bool, err error) {
	if g.tag != "latest" {
		return []string{g.tag}, true, nil
	}
	page := gitHubAPI + "repos/" + g.repository + "/releases?per_page=100"
	for range maxPages {
		var releases []gitHubRelease
		header, err := g.ask(ctx, page, &releases)
		if err != nil {
			return nil, false, fmt.Errorf("list the releases of %s: %w", g.repository, err)
		}
		for _, listed := range releases {
			if !listed.Draft {
				tags = append(tags, listed.Tag)
			}
		}
		next := nextPage.FindStringSubmatch(header.Get("Link"))
		if next == nil || !strings.HasPrefix(next[1], gitHubAPI) {
			break
		}
		page = next[1]
	}
	return tags, false, nil
}

// Download tries the public address first, which needs no token and uses no quota.
func (g *gitHub) Download(ctx context.Context, version string) (*release.Release, error) {
	private := sync.OnceValues(func() (found gitHubRelease, err error) {
		_, err = g.ask(ctx, gitHubAPI+"repos/"+g.repository+"/releases/tags/"+url.PathEscape(version), &found)
		return found, err
	})
	return downloadBoth(version, release.MetadataFile, g.file, func(file string) ([]byte, error) {
		body, _, err := get(ctx, g.client, "https://github.com/"+g.repository+"/releases/download/"+url.PathEscape(version)+"/"+file, "", "*/*")
		if g.token == "" || err == nil || errors.Is(err, release.ErrTooLarge) {
			return body, err
		}
		found, err := private()
		if err != nil {
			return nil, err
		}
		for _, asset := range found.Assets {
			if asset.Name == file {
				body, _, err = get(ctx, g.client, fmt.Sprintf("%srepos/%s/releases/assets/%d", gitHubAPI, g.repository, asset.ID), g.token, "application/octet-stream")
				return body, err
			}
		}
		return nil, ErrNotFound
	})
}

func (g *gitHub) ask(ctx context.Context, address string, answer any) (http.Header, error) {
	body, header, err := get(ctx, g.client, address, g.token, "application/vnd.github+json")
	if refused, ok := errors.AsType[statusError](err); ok && refused.code == http.StatusUnauthorized {
		return nil, problem.Stalled(providers.ReasonGitHubToken, "GitHub refuses the %s: replace or remove it", GitHubTokenKey)
	} else if err != nil {
		return nil, err
	}
	return header, json.Unmarshal(body, answer)
}
