package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
)

// The keys of a provider's Secret that are for its source.
const (
	GitHubTokenKey  = "github-token"
	GitLabTokenKey  = "gitlab-access-token"
	CAKey           = "ca.crt"
	OCIUsernameKey  = "OCI_USERNAME"
	OCIPasswordKey  = "OCI_PASSWORD"
	OCIAccessKey    = "OCI_ACCESS_TOKEN"
	OCIRefreshKey   = "OCI_REFRESH_TOKEN"
	downloadTimeout = 2 * time.Minute
	maxRedirects    = 10
)

// CredentialKeys lists those keys.
var CredentialKeys = []string{GitHubTokenKey, GitLabTokenKey, CAKey, OCIUsernameKey, OCIPasswordKey, OCIAccessKey, OCIRefreshKey}

// Access is what it takes to reach a source.
type Access struct {
	// Secret holds the credentials, under [CredentialKeys].
	Secret map[string]string
	// DockerConfigs are registry logins, each in the form of Docker's config.json.
	DockerConfigs [][]byte
	// CABundle holds PEM certificates that are trusted besides the system's and the Secret's.
	CABundle string
}

// A token that was saved from a file or with echo ends in a newline.
func (a Access) get(key string) string { return strings.TrimSpace(a.Secret[key]) }

// Network is what all downloads of a process share. The zero value is ready, and uses the environment's proxy.
type Network struct {
	// Proxy replaces the environment's.
	Proxy *url.URL

	limits sync.Map // quota to time.Time
}

// quota is what a rate limit applies to.
type quota struct {
	host          string
	authorization string
}

func (n *Network) client(access Access) (*http.Client, error) {
	// Downloads are rare, so no connection is worth keeping.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSHandshakeTimeout: 15 * time.Second, ResponseHeaderTimeout: 30 * time.Second}
	if n.Proxy != nil {
		transport.Proxy = http.ProxyURL(n.Proxy)
	}
	for origin, bundle := range map[string]string{"the chart's caBundle": access.CABundle, CAKey + " in the Secret": access.Secret[CAKey]} {
		if bundle == "" {
			continue
		}
		if transport.TLSClientConfig == nil {
			roots, err := x509.SystemCertPool()
			if err != nil {
				return nil, err
			}
			transport.TLSClientConfig = &tls.Config{RootCAs: roots}
		}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(bundle)) {
			return nil, badAddress("%s holds no PEM certificate", origin)
		}
	}
	return &http.Client{Transport: &limitedTransport{n, transport}, CheckRedirect: checkRedirect, Timeout: downloadTimeout}, nil
}

// checkRedirect is stricter than net/http, which hands a token on to subdomains and to other ports.
func checkRedirect(next *http.Request, via []*http.Request) error {
	switch first := via[0].URL; {
	case len(via) >= maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	case first.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("refused a redirect away from HTTPS")
	case next.URL.Host != first.Host:
		next.Header.Del("Authorization")
	}
	return nil
}

// limitedTransport sends nothing to a host that has asked for a pause, until that is over.
type limitedTransport struct {
	network *Network
	next    http.RoundTripper
}

func (t *limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	used := quota{request.URL.Host, request.Header.Get("Authorization")}
	if until, limited := t.network.limits.Load(used); limited && time.Now().Before(until.(time.Time)) {
		return nil, rateLimited(used.host, until.(time.Time))
	}
	t.network.limits.Delete(used)
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if until, limited := pauseAskedFor(response); limited {
		response.Body.Close()
		t.network.limits.Store(used, until)
		return nil, rateLimited(used.host, until)
	}
	return response, nil
}

func pauseAskedFor(response *http.Response) (until time.Time, limited bool) {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return until, false
	}
	now, header := time.Now(), response.Header
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		until = now.Add(time.Duration(seconds) * time.Second)
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		until = date
	} else if reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && header.Get("X-Ratelimit-Remaining") == "0" {
		until = time.Unix(reset, 0)
	} else if response.StatusCode == http.StatusTooManyRequests {
		until = now.Add(time.Minute)
	} else {
		return until, false
	}
	// The bounds keep a wrong clock from causing either a hot loop or an endless wait.
	return now.Add(min(max(until.Sub(now), time.Second), 2*time.Hour)), true
}

func rateLimited(host string, until time.Time) error {
	return problem.Waiting(providers.ReasonRateLimited, "%s limits the rate of requests until %s; a token usually raises the limit",
		host, until.UTC().Format(time.RFC3339)).After(time.Until(until) + time.Millisecond)
}

// statusError is an answer other than 200.
type statusError struct {
	host string
	code int
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.host, e.code, http.StatusText(e.code))
}

func refusal(host string, code int) error {
	switch answer := (statusError{host, code}); code {
	case http.StatusNotFound:
		return fmt.Errorf("%w at %s", ErrNotFound, host)
	case http.StatusUnauthorized, http.StatusForbidden:
		return problem.Stalled(providers.ReasonFetch, "%w: check the credentials in spec.configSecret", answer).Unwatched()
	default:
		return answer
	}
}

// withoutURL drops the address from a client's error. After a redirect it is a signed one.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func get(ctx context.Context, client *http.Client, address, token, accept string) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("User-Agent", "shoal-provider-installer")
	request.Header.Set("Accept", accept)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, withoutURL(err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, nil, refusal(response.Request.URL.Host, response.StatusCode)
	case response.ContentLength > release.MaxBytes:
		return nil, nil, release.ErrTooLarge
	}
	body, err := release.Read(response.Body)
	return body, response.Header, err
}
