package scenario

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/process"
	"shoal.dev/tools/bench/internal/measure"
)

var releaseLabels = map[string]string{"release": "yes"}

// onCluster runs work on a fresh cluster that has the installer, the releases in ConfigMaps, and cert-manager's kinds.
func (r *providerRuns) onCluster(ctx context.Context, work func(*providerRuns, context.Context) error) error {
	charts := []string{providerService}
	if r.isPeer {
		if charts = nil; r.Peers[providerPeer] == "" {
			return nil
		}
	}
	return r.OnCluster(ctx, 1, charts, func(c *cluster.Cluster) (err error) {
		if r.c = c; r.isPeer {
			return r.withPeer(ctx, work)
		}
		if err = offerReleases(ctx, c); err == nil {
			r.subject, err = measure.Services(ctx, c, providerService)
		}
		if err != nil {
			return err
		}
		return work(r, ctx)
	})
}

func (r *providerRuns) withPeer(ctx context.Context, work func(*providerRuns, context.Context) error) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return err
	}
	address, err := process.FreeAddress()
	if err := cmp.Or(err, applyUpstream(ctx, r.c, "crds/operator-v0.22.0/*"), offerReleases(ctx, r.c)); err != nil {
		return err
	}
	_, port, _ := strings.Cut(address, ":")
	return r.WithPeer(ctx, r.c, measure.Peer{
		Name: providerPeer, Namespace: "capi-operator-system", Env: []string{"GOPROXY=off"},
		Args:  []string{"--health-addr=0", "--profiler-address=", "--diagnostics-address=0", "--webhook-cert-dir=.", "--webhook-port=" + port},
		Files: map[string][]byte{"tls.crt": certificate, "tls.key": key},
	}, func(ctx context.Context, subject measure.Subject) error {
		r.subject = subject
		return work(r, ctx)
	})
}

func offerReleases(ctx context.Context, c *cluster.Cluster) error {
	for _, folder := range []string{"cluster-api/" + olderRelease, "cluster-api/" + newerRelease,
		"bootstrap-kubeadm/" + newerRelease, "control-plane-kubeadm/" + newerRelease, "infrastructure-docker/" + newerRelease} {
		namespace, version, _ := strings.Cut(folder, "/")
		components, err := readUpstream("releases/" + folder + "/*components*")
		if err != nil {
			return err
		}
		metadata, err := readUpstream("releases/" + folder + "/" + release.MetadataFile)
		if err != nil {
			return err
		}
		offered := release.Release{Version: version, Components: components[0], Metadata: metadata[0]}
		configMap, err := offered.ConfigMap(metav1.ObjectMeta{Namespace: namespace, Name: version, Labels: releaseLabels})
		if err == nil {
			_, err = c.Apply(ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}")
		}
		if err == nil {
			_, err = cluster.Create(ctx, c, configMap)
		}
		if err != nil {
			return err
		}
	}
	return applyUpstream(ctx, c, "crds/cert-manager-*/*")
}

func applyUpstream(ctx context.Context, c *cluster.Cluster, pattern string) error {
	files, err := readUpstream(pattern)
	if err == nil {
		_, err = c.Apply(ctx, string(bytes.Join(files, []byte("\n---\n"))))
	}
	return err
}

func readUpstream(pattern string) (contents [][]byte, _ error) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("SHOAL_UPSTREAM"), "providers", pattern))
	if len(files) == 0 {
		return nil, fmt.Errorf("$SHOAL_UPSTREAM has no providers/%s", pattern)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err == nil && strings.HasSuffix(file, ".gz") {
			var unpacked io.Reader
			if unpacked, err = gzip.NewReader(bytes.NewReader(content)); err == nil {
				content, err = io.ReadAll(unpacked)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		contents = append(contents, content)
	}
	return contents, nil
}
