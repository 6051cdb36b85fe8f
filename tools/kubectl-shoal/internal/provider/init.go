package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

type initOptions struct {
	choice
	env          *cli.Env
	configSecret string
	wait, dryRun bool
	timeout      time.Duration
}

func initCommand(env *cli.Env) *cobra.Command {
	o := &initOptions{env: env}
	command := &cobra.Command{
		Use:   "init",
		Short: "Declare providers, and wait until they are ready",
		Long: `Declare providers, and wait until they are ready.

The core and both kubeadm providers are included, unless the cluster has one of that kind or the flag is "-".
A provider that exists already is left as it is. The chart provider-installer and cert-manager are not installed by this.`,
		Example: "  kubectl shoal provider init -i aws:v2.8.4 --config-secret aws-variables:shoal-system",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	o.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&o.configSecret, "config-secret", "", "The Secret with the variables of all these providers, as `name[:namespace]`")
	flags.BoolVar(&o.wait, "wait", true, "Wait until the providers are ready")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long to wait")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Print the manifests, and don't contact the cluster")
	return command
}

func (o *initOptions) run(ctx context.Context) error {
	var existing []providers.Provider
	if !o.dryRun {
		session, err := openSession(ctx, o.env)
		if err != nil {
			return err
		}
		existing = session.Providers()
	}
	for kind, name := range map[providers.Type]string{providers.Core: providers.CoreName, providers.Bootstrap: "kubeadm", providers.ControlPlane: "kubeadm"} {
		if len(*o.named[kind]) == 0 && !slices.ContainsFunc(existing, func(p providers.Provider) bool { return p.Type() == kind }) {
			*o.named[kind] = []string{name}
		}
	}
	chosen, err := o.providers()
	if err != nil {
		return err
	}
	var manifests []any
	for i, provider := range chosen {
		if name, namespace, _ := strings.Cut(o.configSecret, ":"); name != "" {
			spec, _ := provider.Parts()
			spec.ConfigSecret = &providers.Reference{Name: name, Namespace: namespace}
		}
		at := slices.IndexFunc(existing, func(p providers.Provider) bool {
			return p.Type() == provider.Type() && p.GetName() == provider.GetName()
		})
		switch {
		case o.dryRun:
			namespace := map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]string{"name": provider.GetNamespace()}}
			if !slices.ContainsFunc(chosen[:i], func(p providers.Provider) bool { return p.GetNamespace() == provider.GetNamespace() }) {
				manifests = append(manifests, namespace)
			}
			manifests = append(manifests, provider)
		case at >= 0:
			chosen[i] = existing[at]
			fmt.Fprintln(o.env.Out, providers.Describe(existing[at]), "exists already, and is left as it is")
		default:
			if err := o.create(ctx, provider); err != nil {
				return fmt.Errorf("create %s: %w", providers.Describe(provider), err)
			}
			fmt.Fprintln(o.env.Out, providers.Describe(provider), "created")
		}
	}
	if o.dryRun || !o.wait {
		return printManifests(o.env, manifests)
	}
	return o.await(ctx, chosen)
}

func clientOf(api *kit.API, kind providers.Type) *kit.Client[*unstructured.Unstructured] {
	return kit.NewClientFor[*unstructured.Unstructured](api, providers.GroupVersion.WithKind(kind.Kind), kind.Resource)
}

func (o *initOptions) create(ctx context.Context, provider providers.Provider) error {
	api, err := o.env.API()
	if err != nil {
		return err
	}
	_, err = kit.NewClient[*corev1.Namespace](api, "namespaces").Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: provider.GetNamespace()}})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(provider)
	if err == nil {
		_, err = clientOf(api, provider.Type()).Create(ctx, &unstructured.Unstructured{Object: fields})
	}
	return err
}

// await prints each provider's progress, and ends when all are ready or one is stalled.
func (o *initOptions) await(ctx context.Context, chosen []providers.Provider) error {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	api, err := o.env.API()
	if err != nil {
		return err
	}
	service, err := kit.NewService(ctx, api, "")
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	var outcomes []*kit.Cache[kit.Outcome]
	for _, provider := range chosen {
		cache := kit.WatchAs(service, clientOf(api, provider.Type()), kit.Filter{Namespace: provider.GetNamespace(), Name: provider.GetName()},
			func(object *unstructured.Unstructured) (kit.Outcome, bool) {
				typed := provider.Type().New()
				err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
				return kit.OutcomeOf(typed.Health(), typed.GetGeneration()), err == nil
			})
		cache.Notify(func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
		outcomes = append(outcomes, cache)
	}
	if err := service.Start(ctx); err != nil {
		return err
	}
	shown := make([]string, len(chosen))
	for {
		states := map[kit.State]int{}
		for i, provider := range chosen {
			outcome, _ := outcomes[i].Get(provider.GetNamespace(), provider.GetName())
			if states[outcome.State]++; outcome.Message != shown[i] {
				shown[i] = outcome.Message
				fmt.Fprintln(o.env.Out, terminal.Printable(providers.Describe(provider)+": "+outcome.Message))
			}
		}
		if states[kit.StateStalled] > 0 {
			return cli.NeedsAttention
		} else if states[kit.StateDone] == len(chosen) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			fmt.Fprintln(o.env.ErrOut, "Stopped waiting; the installation goes on in the cluster.")
			return cli.UnderWay
		}
	}
}
