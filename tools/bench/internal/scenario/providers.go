package scenario

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/tools/bench/internal/measure"
)

const (
	providerService = "provider-installer"
	providerPeer    = "cluster-api-operator"
	providerRounds  = 3

	// The peer's v0.22.0 can't install a later contract than that of these two.
	olderRelease, newerRelease = "v1.8.0", "v1.10.3"
	coreKey, coreDeployment    = "cluster-api/cluster-api", "cluster-api/capi-controller-manager"

	installCore, upgradeCore, installFour = "install core", "upgrade core", "install four providers"
	repairCore                            = "restore a deleted Deployment"
)

var clusterAPIProviders = Scenario{
	Name:  "providers",
	About: "real Cluster API releases are installed, upgraded and repaired (needs $SHOAL_UPSTREAM)",
	Peers: []string{providerPeer},
	Run: withReleases(func(ctx context.Context, b *measure.Bench) error {
		ours, peer := &providerRuns{Bench: b}, &providerRuns{Bench: b, isPeer: true}
		for range providerRounds {
			for _, work := range []func(*providerRuns, context.Context) error{(*providerRuns).core, (*providerRuns).four} {
				if err := cmp.Or(ours.onCluster(ctx, work), peer.onCluster(ctx, work)); err != nil {
					return err
				}
			}
		}
		b.Printf("\n")
		ours.judge(peer)
		return nil
	}),
}

var providerClutter = Scenario{
	Name:  "provider-clutter",
	About: "provider-installer's memory with 10,000 unrelated Secrets and ConfigMaps (needs $SHOAL_UPSTREAM)",
	Run: withReleases(func(ctx context.Context, b *measure.Bench) error {
		return (&providerRuns{Bench: b}).onCluster(ctx, (*providerRuns).clutter)
	}),
}

func withReleases(run func(context.Context, *measure.Bench) error) func(context.Context, *measure.Bench) error {
	return func(ctx context.Context, b *measure.Bench) error {
		if os.Getenv("SHOAL_UPSTREAM") == "" {
			b.Printf("Skipped: SHOAL_UPSTREAM doesn't name a folder with the releases.\n")
			return nil
		}
		cluster.Register(providers.AddToScheme)
		return run(ctx, b)
	}
}

// providerRuns are all the runs of one of the two installers.
type providerRuns struct {
	*measure.Bench
	isPeer  bool
	results map[string][]measure.Result

	c       *cluster.Cluster
	subject measure.Subject
}

func (r *providerRuns) phase(ctx context.Context, name string, action func() error) error {
	result, err := r.Phase(ctx, r.c, r.subject, name, action)
	if r.results == nil {
		r.results = map[string][]measure.Result{}
	}
	r.results[name] = append(r.results[name], result)
	return err
}

func (r *providerRuns) declare(ctx context.Context, kind providers.Type, name, version string) error {
	provider := kind.New()
	provider.SetName(name)
	provider.SetNamespace(kind.ManifestLabel(name))
	spec, _ := provider.Parts()
	spec.Version, spec.FetchConfig = version, &providers.FetchConfig{Selector: &metav1.LabelSelector{MatchLabels: releaseLabels}}
	untyped, err := cluster.Untyped(provider)
	if err == nil {
		_, err = cluster.Create(ctx, r.c, untyped)
	}
	return err
}

// awaitProvider reads only what both installers write.
func awaitProvider[T providers.Provider](ctx context.Context, c *cluster.Cluster, key, version string) error {
	_, err := cluster.Wait(ctx, c, key, func(provider T) bool {
		_, status := provider.Parts()
		return status.InstalledVersion == version && meta.IsStatusConditionTrue(status.Conditions, "Ready")
	})
	return err
}

func (r *providerRuns) installCore(ctx context.Context, version string) error {
	if err := r.declare(ctx, providers.Core, providers.CoreName, version); err != nil {
		return err
	}
	return awaitProvider[*providers.CoreProvider](ctx, r.c, coreKey, version)
}

func (r *providerRuns) core(ctx context.Context) error {
	if err := r.phase(ctx, installCore, func() error { return r.installCore(ctx, olderRelease) }); err != nil {
		return err
	}
	var deployment *appsv1.Deployment
	if err := r.phase(ctx, upgradeCore, func() (err error) {
		if _, err = cluster.Edit(ctx, r.c, coreKey, func(core *providers.CoreProvider) { core.Spec.Version = newerRelease }); err != nil {
			return err
		}
		// The peer's Ready stays true throughout, so the pods are asked too.
		if deployment, err = cluster.Wait(ctx, r.c, coreDeployment, func(d *appsv1.Deployment) bool {
			return strings.HasSuffix(d.Spec.Template.Spec.Containers[0].Image, newerRelease) &&
				d.Status.ObservedGeneration == d.Generation && d.Status.Replicas == 1 && d.Status.UpdatedReplicas == 1 && d.Status.AvailableReplicas == 1
		}); err != nil {
			return err
		}
		return awaitProvider[*providers.CoreProvider](ctx, r.c, coreKey, newerRelease)
	}); err != nil || r.isPeer {
		return err
	}
	return r.phase(ctx, repairCore, func() error {
		if err := r.c.Delete(ctx, deployment); err != nil {
			return err
		}
		_, err := cluster.Wait(ctx, r.c, coreDeployment, func(d *appsv1.Deployment) bool { return d.UID != deployment.UID })
		return err
	})
}

func (r *providerRuns) four(ctx context.Context) error {
	return r.phase(ctx, installFour, func() error {
		if err := cmp.Or(
			r.declare(ctx, providers.Core, providers.CoreName, newerRelease), r.declare(ctx, providers.Bootstrap, "kubeadm", newerRelease),
			r.declare(ctx, providers.ControlPlane, "kubeadm", newerRelease), r.declare(ctx, providers.Infrastructure, "docker", newerRelease),
		); err != nil {
			return err
		}
		return cmp.Or(
			awaitProvider[*providers.CoreProvider](ctx, r.c, coreKey, newerRelease),
			awaitProvider[*providers.BootstrapProvider](ctx, r.c, "bootstrap-kubeadm/kubeadm", newerRelease),
			awaitProvider[*providers.ControlPlaneProvider](ctx, r.c, "control-plane-kubeadm/kubeadm", newerRelease),
			awaitProvider[*providers.InfrastructureProvider](ctx, r.c, "infrastructure-docker/docker", newerRelease))
	})
}

// clutter compares two restarts, each with the core installed and its Secret and ConfigMaps watched.
func (r *providerRuns) clutter(ctx context.Context) error {
	if err := r.installCore(ctx, olderRelease); err != nil {
		return err
	}
	if _, err := r.c.Apply(ctx, "{apiVersion: v1, kind: Secret, metadata: {name: variables, namespace: cluster-api}}"); err != nil {
		return err
	}
	if _, err := cluster.Edit(ctx, r.c, coreKey, func(core *providers.CoreProvider) { core.Spec.ConfigSecret = &providers.Reference{Name: "variables"} }); err != nil {
		return err
	}
	var settled []float64
	for _, count := range []int{0, 10_000} {
		if count > 0 {
			if err := measure.AddClutter(ctx, r.c, count); err != nil {
				return err
			}
		}
		err := r.c.KillService(ctx, providerService)
		if err == nil {
			r.subject, err = measure.Services(ctx, r.c, providerService)
		}
		if err != nil {
			return err
		}
		result, err := r.Phase(ctx, r.c, r.subject, fmt.Sprintf("idle with %d unrelated Secrets and ConfigMaps", count), func() error {
			return r.c.AwaitQuiet(ctx, 3*time.Second, r.subject.Users...)
		})
		if err != nil {
			return err
		}
		settled = append(settled, result.SettledMiB)
	}
	r.Target(settled[1] <= 1.1*settled[0], "the same memory with 10,000 unrelated Secrets and ConfigMaps", "%.1f, then %.1f MiB", settled[0], settled[1])
	return nil
}

func (r *providerRuns) median(phase string, figure func(measure.Result) float64) float64 {
	var figures []float64
	for _, result := range r.results[phase] {
		figures = append(figures, figure(result))
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}

func (r *providerRuns) judge(peer *providerRuns) {
	seconds := func(result measure.Result) float64 { return result.Time.Seconds() }
	r.Target(r.median(repairCore, seconds) <= 1, "a deleted Deployment is back within 1 s", "%.2f s", r.median(repairCore, seconds))
	if peer.results == nil {
		return
	}
	for _, phase := range []string{installCore, upgradeCore, installFour} {
		for _, figure := range []struct {
			name, format string
			of           func(measure.Result) float64
		}{
			{"time", "%.2f s", seconds},
			{"writes", "%.0f", func(result measure.Result) float64 { return float64(len(result.Requests.Writes())) }},
			{"settled memory", "%.1f MiB", func(result measure.Result) float64 { return result.SettledMiB }},
		} {
			ours, theirs := r.median(phase, figure.of), peer.median(phase, figure.of)
			r.Target(ours <= theirs/2, phase+", at most half the peer's "+figure.name, figure.format+" against "+figure.format, ours, theirs)
		}
	}
}
