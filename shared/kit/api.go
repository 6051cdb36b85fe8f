package kit

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"shoal.dev/shared/api/v1alpha1"
)

// Version is stamped by the release build.
var Version = "0.1.0"

// Object is a pointer to an API type.
type Object interface {
	metav1.Object
	runtime.Object
}

func init() { Register(v1alpha1.AddToScheme) }

// Register makes further API groups known. Kubernetes' and Shoal's own already are.
func Register(groups ...func(*runtime.Scheme) error) {
	for _, addTo := range groups {
		utilruntime.Must(addTo(scheme.Scheme))
	}
}

// API is one connection to the API server, shared by all clients.
type API struct {
	// Name is the field manager of all writes, and the ownership mark of what is applied.
	Name   string
	Config *rest.Config
	HTTP   *http.Client

	lastOutage atomic.Int64
}

// Connect prepares a connection. It makes no request.
func Connect(config *rest.Config, name string) (*API, error) {
	api := &API{Name: name, Config: rest.CopyConfig(config)}
	api.Config.UserAgent = "shoal-" + name + "/" + Version
	// Callers bound their concurrency, and the server's priority and fairness does the rest.
	api.Config.QPS = -1
	api.Config.DisableCompression = true
	api.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &observedTransport{api, next} })

	var err error
	if api.HTTP, err = rest.HTTPClientFor(api.Config); err != nil {
		return nil, fmt.Errorf("connect to the API server: %w", err)
	}
	return api, nil
}

// LastOutage is the last time that the API server failed to answer. A timeout that is
// counted from no earlier than this doesn't blame others for an outage.
func (a *API) LastOutage() time.Time { return time.Unix(0, a.lastOutage.Load()) }
