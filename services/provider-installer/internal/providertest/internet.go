package providertest

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
)

// Internet is a proxy that ends every tunnel at one local HTTPS server, so no request leaves the machine.
type Internet struct {
	// ServeMux takes patterns with a host, such as "GET github.com/…".
	*http.ServeMux
	Proxy *url.URL
	// CA is the private authority of the server's certificate.
	CA string

	mu       sync.Mutex
	requests []Request
}

// Request is one that the server has seen.
type Request struct{ Address, Authorization string }

// NewInternet serves github.com, its subdomains, and those of example.com.
func NewInternet(t testing.TB) *Internet {
	chain, key, err := cert.GenerateSelfSignedCertKey("github.com", nil, []string{"*.github.com", "*.example.com", "*.gitlab.example.com", "*.registry.example.com"})
	require.NoError(t, err)
	certificate, err := tls.X509KeyPair(chain, key)
	require.NoError(t, err)

	internet := &Internet{ServeMux: http.NewServeMux(), CA: string(chain)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		internet.mu.Lock()
		internet.requests = append(internet.requests, Request{r.Host + r.RequestURI, r.Header.Get("Authorization")})
		internet.mu.Unlock()
		internet.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests break handshakes on purpose.
	server.StartTLS()
	t.Cleanup(server.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { tunnel(w, server.Listener.Addr().String()) }))
	t.Cleanup(proxy.Close)
	internet.Proxy = &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}
	return internet
}

func tunnel(w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// A broken tunnel shows at its ends.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Requests returns those seen so far.
func (i *Internet) Requests() []Request {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.requests)
}

// Serve answers with what content returns at the time.
func (i *Internet) Serve(pattern string, content func() []byte) {
	i.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content()) })
}

// ServeRelease puts a provider's two files in a folder, given as host/path.
func (i *Internet) ServeRelease(folder, componentsFile string, provider Provider) {
	i.Serve(folder+"/metadata.yaml", func() []byte { return provider.Release().Metadata })
	i.Serve(folder+"/"+componentsFile, func() []byte { return provider.Release().Components })
}
