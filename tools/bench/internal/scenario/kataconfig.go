package scenario

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/simmco"
	"shoal.dev/tools/bench/internal/measure"
)

const (
	kataPeer          = "sandboxed-containers"
	kataPeerNamespace = "openshift-sandboxed-containers-operator"
	// kataBaseline is the original's published time at 1,000 nodes, for a run without its binary.
	kataBaseline = 53 * time.Second
)

func init() { cluster.Register(kataconfig.AddToScheme) }

var kataConfig = Scenario{
	Name:  "kataconfig",
	About: "a KataConfig is installed and deleted at 3, 100 and 1,000 nodes, through a simulated machine-config operator that updates all nodes at once",
	Peers: []string{kataPeer},
	Run: func(ctx context.Context, b *measure.Bench) error {
		for _, nodes := range b.Sizes(3, 100, 1000) {
			ours, theirs := kataRun{b: b, nodes: nodes}, kataRun{b: b, nodes: nodes, peer: true}
			if err := ours.onCluster(ctx, ours.shoal); err != nil {
				return err
			}
			against := "the original's"
			if _, given := b.Peers[kataPeer]; given {
				if err := theirs.onCluster(ctx, theirs.original); err != nil {
					return err
				}
			} else {
				theirs.install, against = kataBaseline, "the original's published"
			}
			if nodes == 1000 {
				b.Target(4*ours.install <= theirs.install, "at 1000 nodes, an install at least 4 times as fast",
					"%.1f s against %s %.1f s", ours.install.Seconds(), against, theirs.install.Seconds())
			}
		}
		return nil
	},
}

type kataRun struct {
	b     *measure.Bench
	nodes int
	peer  bool

	c       *cluster.Cluster
	mco     *simmco.Operator
	install time.Duration
}

func (r *kataRun) onCluster(ctx context.Context, work func(context.Context) error) error {
	return r.b.OnCluster(ctx, r.nodes, nil, func(c *cluster.Cluster) (err error) {
		if r.mco, err = simmco.Start(ctx, c, simmco.Options{Unpaced: true}); err != nil {
			return err
		}
		defer r.mco.Close()
		r.c = c
		return work(ctx)
	})
}

// shoal leaves kata-monitor's pods out, which the original starts only after it is done.
func (r *kataRun) shoal(ctx context.Context) error {
	for chart, values := range map[string][]string{rolloutService: nil, "feature-gates": nil, "kata-config": {"monitor.image="}} {
		if err := r.c.Install(ctx, chart, values...); err != nil {
			return err
		}
	}
	subject, err := measure.Services(ctx, r.c, "kata-config", rolloutService)
	if err != nil {
		return err
	}
	return r.measure(ctx, subject)
}

// kataPeerObjects has no service account for kata-monitor, so that its pods are left out here too.
const kataPeerObjects = `
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-config-managed}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ` + kataPeerNamespace + `}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: grafana-dashboard-sandboxed-containers, namespace: ` + kataPeerNamespace + `}}
`

// schemaless is enough for a kind that the original only watches.
func schemaless(group, version, kind, plural, scope string) string {
	return fmt.Sprintf(`
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s},
 spec: {group: %[1]s, names: {kind: %[3]s, plural: %[4]s}, scope: %[5]s,
  versions: [{name: %[2]s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, version, kind, plural, scope)
}

func (r *kataRun) original(ctx context.Context) error {
	if _, err := r.c.Apply(ctx, kataPeerObjects+
		schemaless(kataconfig.GroupVersion.Group, "v1", "KataConfig", "kataconfigs", "Cluster")+
		schemaless("confidentialcontainers.org", "v1alpha1", "PeerPodConfig", "peerpodconfigs", "Namespaced")+
		schemaless("cloudcredential.openshift.io", "v1", "CredentialsRequest", "credentialsrequests", "Namespaced")+
		schemaless("config.openshift.io", "v1", "ClusterVersion", "clusterversions", "Cluster")+
		schemaless("config.openshift.io", "v1", "Infrastructure", "infrastructures", "Cluster")); err != nil {
		return err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return err
	}
	return r.b.WithPeer(ctx, r.c, measure.Peer{
		Name: kataPeer, Namespace: kataPeerNamespace, Args: []string{"--metrics-bind-address=0"},
		Env:   []string{"SANDBOXED_CONTAINERS_EXTENSION=sandboxed-containers", "RELATED_IMAGE_KATA_MONITOR=registry.example.com/kata-monitor:1"},
		Files: map[string][]byte{"k8s-webhook-server/serving-certs/tls.crt": certificate, "k8s-webhook-server/serving-certs/tls.key": key},
	}, r.measure)
}

func (r *kataRun) measure(ctx context.Context, subject measure.Subject) error {
	object := &kataconfig.KataConfig{ObjectMeta: metav1.ObjectMeta{Name: "example"}}
	result, err := r.phase(ctx, subject, "install", func() error {
		_, err := cluster.Create(ctx, r.c, object)
		return err
	}, func() error {
		_, err := cluster.Wait(ctx, r.c, object.Name, func(object *kataconfig.KataConfig) bool {
			progress := cluster.Condition(object, kataconfig.ConditionInProgress)
			return progress != nil && progress.Status == metav1.ConditionFalse && object.Status.KataNodes.ReadyNodeCount == r.nodes && len(object.Status.RuntimeClasses) > 0
		})
		return err
	})
	// The original's deletion has not always ended against the simulation, so only Shoal's is measured.
	if r.install = result.Time; err != nil || r.peer {
		return err
	}
	_, err = r.phase(ctx, subject, "deletion",
		func() error { return r.c.Delete(ctx, object) },
		func() error { return cluster.WaitGone[*kataconfig.KataConfig](ctx, r.c, object.Name) })
	return err
}

// phase holds the nodes back for the original, which waits for ever unless it has seen a pool updating.
func (r *kataRun) phase(ctx context.Context, subject measure.Subject, name string, change, await func() error) (measure.Result, error) {
	var simulated time.Duration
	result, err := r.b.Phase(ctx, r.c, subject, fmt.Sprintf("%d nodes, %s", r.nodes, name), func() error {
		before := r.mco.Busy()
		defer func() { simulated = r.mco.Busy() - before }()
		if r.peer {
			r.mco.Hold(simmco.AllNodes)
		}
		if err := change(); err != nil {
			return err
		}
		if r.peer {
			if _, err := cluster.Wait(ctx, r.c, "example", func(object *kataconfig.KataConfig) bool {
				return !object.Status.WaitingForMcoToStart && len(object.Status.KataNodes.WaitingToInstall) > 0
			}); err != nil {
				return err
			}
			r.mco.Release(simmco.AllNodes)
		}
		return await()
	})
	if err == nil {
		r.b.Printf("    the simulated machine-config operator was at work for %.2f s of that\n", simulated.Seconds())
	}
	return result, err
}
