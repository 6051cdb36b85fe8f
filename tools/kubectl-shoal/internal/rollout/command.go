package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/engine"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// target is a rollout, and the object to change in order to steer it: its owner, or else itself.
type target struct {
	api     *kit.API
	rollout *v1alpha1.RuntimeRollout
	kind    areas.Kind
	name    string
	// owner is nil for a rollout that stands alone.
	owner *owner
}

// result is also the output of -o json.
type result struct {
	Rollout string `json:"rollout"`
	// Object is the one that was changed, or would have been.
	Object   string `json:"object"`
	Changed  bool   `json:"changed"`
	Message  string `json:"message"`
	Revision string `json:"revision,omitempty"`
	Note     string `json:"note,omitempty"`
}

type verb func(context.Context, *target) (result, error)

// Command is `kubectl shoal rollout`.
func Command(env *cli.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "rollout",
		Short: "Pause, resume, retry or undo a rollout",
		Long: `Pause, resume, retry or undo a rollout.

NAME is that of a RuntimeRollout, or of the object that it was made for, such as ccruntime/sample.`,
		// Otherwise a misspelt verb would print the help, and succeed.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	var toRevision string
	undoing := subcommand(env, "undo", "Go back to the runtime of the revision before", func(ctx context.Context, t *target) (result, error) {
		return t.undo(ctx, toRevision)
	})
	undoing.Flags().StringVar(&toRevision, "to-revision", "", "Go back to this `revision` instead")
	command.AddCommand(
		subcommand(env, "pause", "Start no further node; those in progress finish", pause),
		subcommand(env, "resume", "End a pause", resume),
		subcommand(env, "retry", "Lift a halt, and try failed and skipped nodes again", retry),
		undoing,
	)
	return command
}

func subcommand(env *cli.Env, name, short string, act verb) *cobra.Command {
	command := &cobra.Command{
		Use: name + " NAME", Short: short, Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if api, err := env.API(); err == nil && len(args) == 0 {
				rollouts, _ := engine.Rollouts(api).FetchAll(command.Context(), kit.Filter{})
				names = namesOf(rollouts)
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, args []string) error {
			t, err := find(command.Context(), env, args[0])
			if err != nil {
				return err
			}
			done, err := act(command.Context(), t)
			if err != nil {
				return err
			}
			done.Rollout, done.Object = t.rollout.Name, t.kind.Kind+"/"+t.name
			lines := []string{t.String() + " " + done.Message}
			if done.Note != "" {
				lines = append(lines, env.Style.Faint(terminal.OneLine(done.Note)))
			}
			return env.Print(done, lines)
		},
	}
	env.AddOutputFlag(command)
	return command
}

func namesOf(rollouts []*v1alpha1.RuntimeRollout) (names []string) {
	for _, rollout := range rollouts {
		names = append(names, rollout.Name)
	}
	return names
}

func find(ctx context.Context, env *cli.Env, name string) (*target, error) {
	api, err := env.API()
	if err != nil {
		return nil, err
	}
	rollouts, err := engine.Rollouts(api).FetchAll(ctx, kit.Filter{})
	if err != nil {
		return nil, fmt.Errorf("list RuntimeRollouts: %w", err)
	}
	found := slices.DeleteFunc(slices.Clone(rollouts), func(rollout *v1alpha1.RuntimeRollout) bool { return !answersTo(rollout, name) })
	switch {
	case len(rollouts) == 0:
		return nil, fmt.Errorf("found no rollout %q: the cluster has none", name)
	case len(found) == 0:
		return nil, fmt.Errorf("found no rollout %q; there are: %s", name, kit.Enumerate(namesOf(rollouts)))
	case len(found) > 1:
		return nil, fmt.Errorf("%q could mean %s; write runtimerollout/NAME", name, strings.Join(namesOf(found), " or "))
	}
	return targetOf(ctx, api, found[0])
}

func answersTo(rollout *v1alpha1.RuntimeRollout, name string) bool {
	owner := rollout.Annotations[v1alpha1.OwnerAnnotation]
	kind, ownerName, _ := strings.Cut(owner, "/")
	known := []string{rollout.Name, "rr/" + rollout.Name, rolloutKind + "/" + rollout.Name, rolloutKind + "s/" + rollout.Name}
	if owner != "" {
		known = append(known, ownerName, owner, kind+"s/"+ownerName)
	}
	return slices.ContainsFunc(known, func(candidate string) bool { return strings.EqualFold(candidate, name) })
}

func targetOf(ctx context.Context, api *kit.API, rollout *v1alpha1.RuntimeRollout) (*target, error) {
	alone := &target{api: api, rollout: rollout, kind: declared(rolloutKind), name: rollout.Name}
	kind, name, owned := strings.Cut(rollout.Annotations[v1alpha1.OwnerAnnotation], "/")
	if !owned {
		return alone, nil
	}
	i := slices.IndexFunc(owners, func(o owner) bool { return o.kind == kind })
	if i < 0 {
		return nil, fmt.Errorf("%s is made for %s %s, a kind that this plugin doesn't know; edit that object", alone, kind, name)
	}
	t := &target{api: api, rollout: rollout, kind: declared(kind), name: name, owner: &owners[i]}
	_, err := t.client().Fetch(ctx, "", name)
	if apierrors.IsNotFound(err) {
		// An owner that went with its API leaves its rollout running.
		return alone, nil
	}
	return t, err
}

func (t *target) String() string { return t.kind.Kind + " " + t.name }

func (t *target) client() *kit.Client[*unstructured.Unstructured] {
	return kit.NewClientFor[*unstructured.Unstructured](t.api, t.kind.GroupVersionKind(), t.kind.Resource)
}
