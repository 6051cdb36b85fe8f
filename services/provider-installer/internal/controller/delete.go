package controller

import (
	"context"
	"fmt"
	"slices"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// delete needs neither the release nor the provider's Secret, which may be gone already.
func (p *pass) delete(ctx context.Context) error {
	if !slices.Contains(p.provider.GetFinalizers(), providers.Finalizer) {
		return nil
	}
	winner := p.cluster.Winner(p.provider.Type(), p.provider.GetName())
	// clusterctl's inventory is no proof here: this object may never have taken over what clusterctl installed.
	installed := p.status.InstalledVersion != "" && winner != nil && winner.GetUID() == p.provider.GetUID()
	found, err := p.applier.Everything(ctx, p.provider, installed)
	if err != nil {
		return err
	}
	// Deleting a CRD deletes its objects, which nobody means as a request to remove the providers.
	definition, err := p.definitions.Fetch(ctx, "", p.provider.Type().Resource+"."+providers.GroupVersion.Group)
	if err != nil {
		return err
	}
	switch policy := p.spec.DeletionPolicy; {
	case len(found) == 0:
	case policy == providers.DeletionOrphan || definition.DeletionTimestamp != nil:
		err = p.applier.Orphan(ctx, found, p.provider)
	case policy == providers.DeletionForce:
		p.memory.applied = nil
		err = p.applier.Remove(ctx, found, false)
	default:
		if err = p.awaitUnused(ctx); err == nil {
			p.memory.applied = nil
			err = p.applier.Remove(ctx, found, true)
		}
	}
	if err != nil {
		return err
	}
	kept, err := p.live.Releases(ctx, p.provider.GetNamespace(), inputs.KeptLabels(p.provider).AsSelector())
	if err == nil {
		err = p.dropKept(ctx, kept)
	}
	if err != nil {
		return err
	}
	return p.kind.setFinalizer(ctx, p.provider, false)
}

func (p *pass) awaitUnused(ctx context.Context) error {
	var users []string
	client, err := p.applier.StorageClient(ctx, "clusters.cluster.x-k8s.io")
	if err != nil {
		return err
	}
	if client != nil {
		clusters, err := read(ctx, p.memory, client, kit.Filter{})
		if err == nil && len(clusters) == 0 {
			clusters, err = client.FetchAll(ctx, kit.Filter{}) // A cache may be late, and this can't be undone.
		}
		if err != nil {
			return fmt.Errorf("can't tell whether Clusters exist; set spec.deletionPolicy to Force or Orphan to go on without knowing: %w", err)
		}
		for _, cluster := range clusters {
			users = append(users, "Cluster "+kit.KeyOf(cluster).String())
		}
	}
	for _, dependent := range p.cluster.Dependents(p.provider) {
		users = append(users, providers.Describe(dependent))
	}
	if len(users) > 0 {
		return problem.Waiting(providers.ReasonInUse, "still needed by %s: delete those, or set spec.deletionPolicy to Force or Orphan", kit.Enumerate(users))
	}
	return nil
}
