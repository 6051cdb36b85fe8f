package simnode

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// unreadyPeriod replaces a probe's period until it passes, so that tests don't wait for it.
const unreadyPeriod = 50 * time.Millisecond

// probe has the run's readiness follow its HTTP readiness probe. With no such probe on a --listen port, it is ready at once.
func (w *podWorker) probe(spec *corev1.Container, r *run, listenPort string) {
	probe := spec.ReadinessProbe
	if probe == nil || probe.HTTPGet == nil || probe.HTTPGet.Scheme != corev1.URISchemeHTTP || r.address == "" {
		r.ready.Store(true)
		return
	}
	if portNumber(spec, probe.HTTPGet.Port) != listenPort {
		w.kubelet.options.Log.Error("the readiness probe's port is not that of --listen", "container", spec.Name)
		return
	}
	url := "http://" + r.address + "/" + strings.TrimPrefix(probe.HTTPGet.Path, "/")
	client := &http.Client{
		Timeout:       time.Duration(probe.TimeoutSeconds) * time.Second,
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	go func() {
		for failures := probe.FailureThreshold; ; {
			failures++
			if response, err := client.Get(url); err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest {
				failures = 0
			}
			ready, period := failures < probe.FailureThreshold, unreadyPeriod
			if r.ready.Swap(ready) != ready {
				w.wake()
			}
			if ready {
				period = time.Duration(probe.PeriodSeconds) * time.Second
			}
			select {
			case <-r.done:
				return
			case <-time.After(period):
			}
		}
	}()
}

func portNumber(spec *corev1.Container, port intstr.IntOrString) string {
	for _, named := range spec.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			return strconv.Itoa(int(named.ContainerPort))
		}
	}
	return port.String()
}
