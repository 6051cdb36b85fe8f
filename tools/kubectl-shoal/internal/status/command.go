package status

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

type options struct {
	env *cli.Env
	selection
	watch, wait, allNodes bool
	timeout               time.Duration
}

// Command is `kubectl shoal status`.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	command := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show what is wrong, where, and what to do",
		Long: `Show each area's services and objects, and the nodes that need attention, with causes.
A NAME is that of an area, a service, a kind or an object, or is KIND/NAME.

Exits with 0 if all is well, 2 if something is degraded, and otherwise 3 if work is under way.`,
		Example:           "  kubectl shoal status\n  kubectl shoal status gvisor --watch --nodes\n  kubectl shoal status gvisor --wait --timeout=30m",
		ValidArgsFunction: o.complete,
		RunE: func(command *cobra.Command, names []string) error {
			o.selection = selection{names: names, namespace: *env.Flags.Namespace}
			return o.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&o.watch, "watch", "w", false, "Keep showing changes: redrawn on a terminal, and a line for each in a pipe")
	flags.BoolVar(&o.wait, "wait", false, "Watch until no work is under way")
	flags.DurationVar(&o.timeout, "timeout", 0, "End --watch or --wait after this long; 0 for never")
	flags.BoolVar(&o.allNodes, "nodes", false, "List every node of each rollout")
	env.AddOutputFlag(command)
	return command
}

func (o *options) run(ctx context.Context) error {
	watching := o.watch || o.wait
	if o.timeout < 0 || o.timeout > 0 && !watching {
		return errors.New("--timeout needs a positive duration, and --watch or --wait")
	}
	api, err := o.env.API()
	if err != nil {
		return err
	}
	seen, err := fetch(ctx, api, o.allNodes)
	if err != nil {
		return err
	}
	if err := o.checkFound(seen); err != nil {
		return err
	}
	if watching {
		return o.follow(ctx, api, seen)
	}
	report := build(seen, o.selection, time.Now())
	width, _ := terminal.Size(o.env.Out)
	if err := o.env.Print(report, report.tree(o.env.Style, width, time.Now())); err != nil {
		return err
	}
	return report.exit()
}

// checkFound keeps a misspelt name or a wrong cluster from passing for a healthy one.
func (o *options) checkFound(seen *snapshot) error {
	everything := build(seen, selection{}, time.Now())
	switch {
	case len(everything.Areas) == 0 && len(seen.forbidden) > 0:
		return errors.New("nothing of Shoal can be seen; " + everything.forbiddenNotice())
	case len(everything.Areas) == 0:
		return errors.New("no Shoal service is installed in this cluster")
	}
	for _, name := range o.names {
		if len(build(seen, selection{[]string{name}, o.namespace}, time.Now()).Areas) == 0 {
			return fmt.Errorf("found nothing named %q; there are: %s", name, kit.Enumerate(everything.names()))
		}
	}
	return nil
}

func (r *Report) names() (names []string) {
	for _, object := range r.objects() {
		names = append(names, strings.ToLower(object.Kind)+"/"+object.Name)
	}
	for _, area := range r.Areas {
		names = append(names, area.Name)
		for _, service := range area.Services {
			names = append(names, service.Name)
		}
	}
	return names
}

func (o *options) complete(command *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if api, err := o.env.API(); err == nil {
		if seen, err := fetch(command.Context(), api, false); err == nil {
			report := build(seen, selection{}, time.Now())
			names = report.names()
			for _, object := range report.objects() {
				names = append(names, object.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
