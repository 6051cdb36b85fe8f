// Package preview tells what the provider installer would do, with the installer's own code and the caller's rights. It writes nothing.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/apply"
	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/internal/rules"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// Session is a view of one cluster's providers at one time.
type Session struct {
	live     inputs.Live
	applier  *apply.Applier
	settings inputs.Settings
	cluster  rules.Cluster
	network  source.Network
}

// Open reads the installer's settings and the providers.
func Open(ctx context.Context, user *kit.API) (*Session, error) {
	// A dry run shows which fields would go only if it is made under the installer's field manager.
	api := &kit.API{Name: inputs.ServiceName, Config: user.Config, HTTP: user.HTTP}
	s := &Session{live: inputs.NewLive(api)}
	if err := s.readSettings(ctx, api); err != nil {
		return nil, fmt.Errorf("read the settings of the chart %s; is it installed?: %w", inputs.ServiceName, err)
	}
	for _, kind := range providers.Types {
		objects, err := kit.NewClientFor[*unstructured.Unstructured](api, providers.GroupVersion.WithKind(kind.Kind), kind.Resource).FetchAll(ctx, kit.Filter{})
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			provider := kind.New()
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, provider); err != nil {
				return nil, err
			}
			s.cluster.Providers = append(s.cluster.Providers, provider)
		}
	}
	entries, err := kit.NewClientFor[*unstructured.Unstructured](api, apply.EntryKind, apply.EntryResource).FetchAll(ctx, kit.Filter{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, entry := range entries {
		s.cluster.Entries = append(s.cluster.Entries, rules.EntryOf(entry))
	}
	service, err := kit.NewService(ctx, api, s.settings.Namespace)
	if err != nil {
		return nil, err
	}
	s.applier, err = apply.New(service, func(string) {})
	return s, err
}

// readSettings finds the installer through its binding, which unlike a labelled ConfigMap only an administrator can make.
func (s *Session) readSettings(ctx context.Context, api *kit.API) error {
	binding, err := kit.NewClient[*rbacv1.ClusterRoleBinding](api, "clusterrolebindings").Fetch(ctx, "", "shoal-"+inputs.ServiceName)
	if err != nil {
		return err
	} else if len(binding.Subjects) == 0 {
		return errors.New("its ClusterRoleBinding has no subject")
	}
	configMap, err := s.live.ConfigMaps.Fetch(ctx, binding.Subjects[0].Namespace, inputs.ServiceName)
	if err == nil {
		s.settings, err = inputs.ParseSettings(configMap)
	}
	return err
}

// Providers lists the cluster's providers, the core first.
func (s *Session) Providers() []providers.Provider { return s.cluster.Providers }

// Release returns the release that a provider asks for.
func (s *Session) Release(ctx context.Context, provider providers.Provider) (*release.Release, error) {
	in, err := inputs.Gather(ctx, provider, s.settings, s.live, &s.network)
	if err != nil {
		return nil, err
	}
	return s.load(ctx, provider, in)
}

func (s *Session) load(ctx context.Context, provider providers.Provider, in *inputs.Inputs) (loaded *release.Release, err error) {
	spec, _ := provider.Parts()
	if version := cmp.Or(spec.Version, s.cluster.InstalledVersion(provider)); version != "" {
		loaded, _, err = in.Load(ctx, version)
	} else {
		loaded, _, err = in.Newest(ctx, s.cluster.CoreContract(provider))
	}
	return loaded, err
}

// Upgrade is the newest version that a provider's source offers.
type Upgrade struct {
	Installed string `json:"installed"`
	// Next is empty if there is nothing newer.
	Next     string `json:"next,omitempty"`
	Contract string `json:"contract,omitempty"`
	// Obstacle says what must happen first, or why newer versions are not known.
	Obstacle string `json:"obstacle,omitempty"`
}

// Upgrade asks the provider's source.
func (s *Session) Upgrade(ctx context.Context, provider providers.Provider) (Upgrade, error) {
	upgrade := Upgrade{Installed: s.cluster.InstalledVersion(provider)}
	in, err := inputs.Gather(ctx, provider, s.settings, s.live, &s.network)
	if err != nil {
		return upgrade, err
	}
	from, err := in.Source(ctx)
	if err != nil {
		return upgrade, err
	}
	tags, pinned, err := from.Versions(ctx)
	if err != nil {
		return upgrade, err
	} else if pinned && release.Compare(tags[0], upgrade.Installed) <= 0 {
		upgrade.Obstacle = "its source can't be listed, or its address names one release"
		return upgrade, nil
	}
	newest, err := source.FirstPublished(ctx, from, release.Newest(tags))
	if err != nil || release.Compare(newest.Version, upgrade.Installed) <= 0 {
		return upgrade, err
	}
	next := provider.DeepCopyObject().(providers.Provider)
	spec, _ := next.Parts()
	upgrade.Next, spec.Version = newest.Version, newest.Version
	if upgrade.Contract, err = newest.Contract(); err == nil {
		err = cmp.Or(s.cluster.Preflight(next), s.cluster.CheckContract(next, upgrade.Next, upgrade.Contract))
	}
	if err != nil {
		upgrade.Obstacle = err.Error()
	}
	return upgrade, nil
}

// IsRefusal says that an error is one that the installer would put in status and wait on the user for.
func IsRefusal(err error) bool { return err != nil && problem.Of(err, "").Remedy == problem.Fix }
