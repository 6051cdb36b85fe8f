package facts

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const serviceName = "kata-config"

// Preview returns the rollout that the installed service would give the KataConfig. It only reads.
// The context should have a deadline, since a watch that is refused keeps trying.
func Preview(ctx context.Context, api *kit.API, object *kataconfig.KataConfig) (spec v1alpha1.RuntimeRolloutSpec, _ error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	settings, err := installedSettings(ctx, api)
	if err != nil {
		return spec, err
	}
	// The name is the mark by which the service knows its rollout.
	service, err := kit.NewService(ctx, &kit.API{Name: serviceName, Config: api.Config, HTTP: api.HTTP}, "")
	if err != nil {
		return spec, err
	}
	watcher := Watch(service, settings)
	if err := service.Start(ctx); err != nil {
		return spec, fmt.Errorf("read the cluster: %w", err)
	}
	spec, obstacle := translate.Rollout(object, watcher.Of(object))
	if obstacle != nil {
		return spec, obstacle
	}
	return spec, nil
}

func installedSettings(ctx context.Context, api *kit.API) (settings Settings, _ error) {
	deployments, err := kit.NewClient[*appsv1.Deployment](api, "deployments").
		FetchAll(ctx, kit.Filter{Labels: labels.SelectorFromSet(labels.Set{v1alpha1.ServiceLabel: serviceName})})
	if err != nil {
		return settings, fmt.Errorf("find the service %s: %w", serviceName, err)
	} else if len(deployments) == 0 {
		return settings, errors.New("the chart " + serviceName + " is not installed")
	}
	flags := flag.NewFlagSet(serviceName, flag.ContinueOnError)
	settings.AddFlags(flags)
	err = flags.Parse(slices.DeleteFunc(deployments[0].Spec.Template.Spec.Containers[0].Args, func(argument string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(argument, "-"), "=")
		return flags.Lookup(name) == nil
	}))
	return settings, err
}
