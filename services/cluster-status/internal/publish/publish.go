// Package publish keeps one ClusterOperator for each installed area.
package publish

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/cluster-status/internal/verdict"
	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

// besidePrefix starts the name of an area's ClusterOperator where its own name belongs to someone else.
const besidePrefix = "shoal-"

type Settings struct {
	DegradedAfter   time.Duration
	BlockUpgrades   bool
	ReplacePlatform bool
	OwnerRole       string
}

func (s *Settings) AddFlags(flags *flag.FlagSet) {
	flags.DurationVar(&s.DegradedAfter, "degraded-after", 2*time.Minute, "how long a fault that may pass must last to count as Degraded")
	flags.BoolVar(&s.BlockUpgrades, "block-upgrades", false, "on OpenShift, report Upgradeable=False, which keeps a minor upgrade from starting")
	flags.BoolVar(&s.ReplacePlatform, "replace-platform", false, "on OpenShift, write the platform's own ClusterOperator of an area that has one")
	flags.StringVar(&s.OwnerRole, "owner-role", "", "the ClusterRole whose deletion takes the ClusterOperators with it")
}

type publisher struct {
	Settings
	survey         *survey.Watcher
	operators      *kit.Store[*configv1.ClusterOperator]
	clusterVersion *kit.Cache[struct{}]
	owner          *kit.Cache[metav1.OwnerReference]
}

func SetUp(service *kit.Service, settings Settings) error {
	if settings.DegradedAfter < 0 {
		return fmt.Errorf("--degraded-after is %s: it must be 0 or more", settings.DegradedAfter)
	}
	kit.Register(configv1.Install)
	p := &publisher{
		Settings:       settings,
		survey:         survey.Watch(service),
		operators:      kit.Watch[*configv1.ClusterOperator](service, "clusteroperators", kit.Filter{Optional: true}),
		clusterVersion: survey.WatchClusterVersion(service),
	}
	loop := kit.NewLoop(service, "ClusterOperator", 1, p.sync)
	wake := func() {
		for _, area := range areas.All {
			if !area.Internal {
				loop.Wake(kit.Key{Name: area.Name})
			}
		}
	}
	p.survey.Notify(wake)
	p.operators.Notify(wake)
	p.clusterVersion.Notify(wake)
	if settings.OwnerRole != "" {
		p.owner = kit.WatchAs(service, kit.NewClient[*rbacv1.ClusterRole](service.API, "clusterroles"), kit.Filter{Name: settings.OwnerRole}, referenceTo)
		p.owner.Notify(wake)
	}
	return nil
}

func referenceTo(role *rbacv1.ClusterRole) (metav1.OwnerReference, bool) {
	return metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}, true
}

func (p *publisher) sync(ctx context.Context, key kit.Key) kit.Outcome {
	if !p.operators.Served() {
		return kit.Waiting("APIMissing", "the cluster has no ClusterOperator API")
	}
	now := time.Now()
	surveyed := p.survey.Areas(now)
	area := surveyed[slices.IndexFunc(surveyed, func(area survey.Area) bool { return area.Declared.Name == key.Name })]

	name := ""
	if len(area.Installed()) > 0 {
		live, exists := p.operators.Get("", key.Name)
		name = p.nameFor(key.Name, p.belongsToPlatform(area.Declared), exists && !p.operators.Owns(live))
	}
	for _, other := range []string{key.Name, besidePrefix + key.Name} {
		if other == name {
			continue
		}
		if _, err := p.operators.Remove(ctx, "", other); err != nil {
			return kit.Failed(err)
		}
	}
	if name == "" {
		return kit.Done("NotInstalled", "no service of the area is installed")
	}

	operator, err := p.ensure(ctx, area.Declared, name)
	if err != nil {
		return kit.Failed(err)
	}
	status, recheck := verdict.Reach(area, operator.Status, p.policy(), now)
	if !equality.Semantic.DeepEqual(status, operator.Status) {
		operator = kit.Copy(operator)
		operator.Status = status
		if _, err := p.operators.UpdateStatus(ctx, operator); err != nil {
			return kit.Failed(fmt.Errorf("write the status of ClusterOperator %s: %w", name, err))
		}
	}
	return kit.Done("Published", "ClusterOperator %s is current", name).RecheckAfter(recheck)
}

func (p *publisher) policy() verdict.Policy {
	policy := verdict.Policy{DegradedAfter: p.DegradedAfter, Upgrades: verdict.Advise}
	if p.clusterVersion.Served() {
		policy.Upgrades = verdict.Allow
		if p.BlockUpgrades {
			policy.Upgrades = verdict.Block
		}
	}
	return policy
}

func (p *publisher) belongsToPlatform(area areas.Area) bool {
	return area.Platform && p.clusterVersion.Served()
}

func (s Settings) nameFor(area string, belongsToPlatform, taken bool) string {
	if belongsToPlatform {
		taken = !s.ReplacePlatform
	}
	if taken {
		return besidePrefix + area
	}
	return area
}

func (p *publisher) ensure(ctx context.Context, area areas.Area, name string) (*configv1.ClusterOperator, error) {
	// The platform's object gets our status but not our mark, so that it is never deleted.
	if live, exists := p.operators.Get("", name); exists && name == area.Name && p.belongsToPlatform(area) {
		return live, nil
	}
	desired := &configv1.ClusterOperator{ObjectMeta: metav1.ObjectMeta{Name: name}}
	// Without an owner, uninstalling this service would leave its last verdict standing for ever.
	if p.owner != nil {
		if desired.OwnerReferences = p.owner.List(); len(desired.OwnerReferences) == 0 {
			return nil, fmt.Errorf("--owner-role: there is no ClusterRole %s", p.OwnerRole)
		}
	}
	return p.operators.Ensure(ctx, desired)
}
