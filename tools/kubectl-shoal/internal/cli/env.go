// Package cli holds what all subcommands share: kubectl's flags, the connection, the output format and the exit codes.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// Env is a command's surroundings.
type Env struct {
	genericiooptions.IOStreams
	Flags *genericclioptions.ConfigFlags
	// Style suits Out.
	Style terminal.Style
	// API connects with the user's kubeconfig and flags. It makes no request.
	API func() (*kit.API, error)

	format format
}

// NewEnv gives the root command its streams and kubectl's usual flags.
func NewEnv(root *cobra.Command, streams genericiooptions.IOStreams) *Env {
	env := &Env{IOStreams: streams, Flags: genericclioptions.NewConfigFlags(true), Style: terminal.StyleFor(streams.Out)}
	env.API = sync.OnceValues(env.connect)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	env.Flags.AddFlags(root.PersistentFlags())
	utilruntime.Must(root.RegisterFlagCompletionFunc("context", env.completeContexts))
	return env
}

func (e *Env) connect() (*kit.API, error) {
	config, err := e.Flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NewWarningWriter(e.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	return kit.Connect(config, "kubectl-shoal")
}

// Namespace is that of --namespace, or else of the current context.
func (e *Env) Namespace() (string, error) {
	namespace, _, err := e.Flags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (e *Env) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := e.Flags.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// AddOutputFlag gives a command -o, which Print obeys.
func (e *Env) AddOutputFlag(command *cobra.Command) {
	command.Flags().VarP(&e.format, "output", "o", "Output format: json or yaml. Absent: text for people")
	utilruntime.Must(command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
}

// ForPeople says that no output format was asked for.
func (e *Env) ForPeople() bool { return e.format == "" }

// Print writes the value in the format of -o, or else the lines.
func (e *Env) Print(value any, lines []string) error {
	if e.ForPeople() {
		_, err := fmt.Fprintln(e.Out, strings.Join(lines, "\n"))
		return err
	}
	if e.format == "yaml" {
		text, err := yaml.Marshal(value)
		if err == nil {
			_, err = fmt.Fprintf(e.Out, "---\n%s", text)
		}
		return err
	}
	encoder := json.NewEncoder(e.Out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

var formats = []string{"json", "yaml"}

type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if *f = format(strings.ToLower(value)); !slices.Contains(formats, string(*f)) {
		return errors.New("use json or yaml")
	}
	return nil
}
