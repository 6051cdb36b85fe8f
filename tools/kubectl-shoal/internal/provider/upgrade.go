package provider

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"shoal.dev/services/provider-installer/preview"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

type upgradeRow struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	preview.Upgrade
	// Error says why the source could not be asked.
	Error string `json:"error,omitempty"`
}

func upgradePlanCommand(env *cli.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "List the newest version that each provider's source offers",
		Long: `List the newest version that each provider's source offers, and what is in its way.

To upgrade, set spec.version; kubectl shoal plan -f shows what that would change. Exits with 2 if a source can't be asked.`,
		Args: cobra.NoArgs,
	}
	env.AddOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		session, err := openSession(command.Context(), env)
		if err != nil {
			return err
		}
		rows, exit := []upgradeRow{}, cli.Success
		var text strings.Builder
		table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
		fmt.Fprintln(table, "KIND\tNAMESPACE\tNAME\tINSTALLED\tNEXT\tCONTRACT\tNOTE")
		for _, provider := range session.Providers() {
			row := upgradeRow{Kind: provider.Type().Kind, Namespace: provider.GetNamespace(), Name: provider.GetName()}
			if row.Upgrade, err = session.Upgrade(command.Context(), provider); err != nil {
				row.Error, exit = err.Error(), cli.NeedsAttention
			}
			rows = append(rows, row)
			note := cmp.Or(row.Error, row.Obstacle)
			if note == "" && row.Next == "" {
				note = "up to date"
			}
			fmt.Fprintln(table, strings.Join([]string{row.Kind, row.Namespace, row.Name, cmp.Or(row.Installed, "-"), cmp.Or(row.Next, "-"), cmp.Or(row.Contract, "-"), note}, "\t"))
		}
		if err := table.Flush(); err != nil {
			return err
		}
		if err := env.Print(map[string]any{"items": rows}, []string{terminal.Printable(strings.TrimSpace(text.String()))}); err != nil {
			return err
		}
		return exit
	}
	return command
}
