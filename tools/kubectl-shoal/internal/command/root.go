// Package command puts the subcommands together.
package command

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/plan"
	"shoal.dev/tools/kubectl-shoal/internal/provider"
	"shoal.dev/tools/kubectl-shoal/internal/rollout"
	"shoal.dev/tools/kubectl-shoal/internal/status"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// completer is the name under which kubectl looks for a plugin's completions.
const completer = "kubectl_complete-shoal"

func subcommands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		status.Command(env),
		plan.Command(env, slices.Concat(rollout.Planners(), provider.Planners())),
		rollout.Command(env),
		provider.Command(env),
	}
}

// Run runs a command line, which starts with the program's name.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) cli.Exit {
	root := &cobra.Command{
		Use:   "kubectl-shoal",
		Short: "See how Shoal stands, preview changes and steer rollouts",
		Long: `See how Shoal stands, preview changes and steer rollouts.

Exit codes: 0 all is well; 1 the command failed; 2 something needs attention; 3 work is under way.`,
		Version:       kit.Version,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl shoal"},
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(subcommands(cli.NewEnv(root, streams))...)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, command.CommandPath())
	})
	root.SetArgs(args[1:])
	if filepath.Base(args[0]) == completer {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}

	var exit cli.Exit
	switch err := root.ExecuteContext(ctx); {
	case err == nil || errors.As(err, &exit):
		return exit
	case ctx.Err() != nil:
		return cli.Interrupted
	default:
		fmt.Fprintln(streams.ErrOut, "error:", terminal.Printable(err.Error()))
		return cli.Failure
	}
}
