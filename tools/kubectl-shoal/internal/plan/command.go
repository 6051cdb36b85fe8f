package plan

import (
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"shoal.dev/tools/kubectl-shoal/internal/cli"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

type options struct {
	env      *cli.Env
	planners []Planner

	files        []string
	serverSide   bool
	fieldManager string
	exitCode     bool
}

// action is what happens to the object itself.
type action string

const (
	created    action = "created"
	changed    action = "changed"
	unchanged  action = "unchanged"
	refused    action = "refused"
	notPlanned action = "not planned"
)

type item struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Action    action `json:"action"`
	Prediction
}

// Command plans the kinds of these planners, and passes over the others.
func Command(env *cli.Env, planners []Planner) *cobra.Command {
	o := &options{env: env, planners: planners}
	command := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what applying a manifest would do, and write nothing",
		Long: "Show what applying a manifest would do, and write nothing.\n\nKinds: " + o.kinds() + `.
Exits with 2 if an object would be refused.`,
		Example: "  kubectl shoal plan -f gvisor.yaml\n  kustomize build prod | kubectl shoal plan -f - -o json",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "A YAML or JSON `file`, or - for standard input; may be repeated")
	flags.BoolVar(&o.serverSide, "server-side", false, "Plan a server-side apply, with conflicts forced")
	flags.StringVar(&o.fieldManager, "field-manager", "kubectl", "The `name` that a server-side apply would use")
	flags.BoolVar(&o.exitCode, "exit-code", false, "Exit with 3 if anything would change")
	utilruntime.Must(errors.Join(command.MarkFlagRequired("filename"), command.MarkFlagFilename("filename", "yaml", "yml", "json")))
	env.AddOutputFlag(command)
	return command
}

func (o *options) kinds() string {
	var kinds []string
	for _, planner := range o.planners {
		kinds = append(kinds, planner.Kind.Kind)
	}
	return strings.Join(kinds, ", ")
}

func (o *options) run(ctx context.Context) error {
	var documents []*unstructured.Unstructured
	for _, file := range o.files {
		objects, err := readFile(file, o.env.In)
		if err != nil {
			return err
		}
		documents = append(documents, objects...)
	}

	var items []item
	var lines []string
	for _, document := range documents {
		planned, err := o.plan(ctx, document, documents)
		if err != nil {
			return fmt.Errorf("%s %q: %w", document.GetKind(), document.GetName(), err)
		}
		planned.Kind, planned.Namespace, planned.Name = document.GetKind(), document.GetNamespace(), document.GetName()
		items, lines = append(items, planned), append(lines, planned.lines(o.env.Style)...)
	}
	if !slices.ContainsFunc(items, func(i item) bool { return i.Action != notPlanned }) {
		return o.nothingToPlan(documents)
	}
	if err := o.env.Print(map[string]any{"items": items}, lines); err != nil {
		return err
	}
	return o.exit(items)
}

func (o *options) nothingToPlan(documents []*unstructured.Unstructured) error {
	if len(documents) == 0 {
		return errors.New("the input has no objects")
	}
	return fmt.Errorf("the input has no kind that can be planned: it starts with %q of %q, and the kinds are %s",
		documents[0].GetKind(), documents[0].GetAPIVersion(), o.kinds())
}

func (o *options) exit(items []item) cli.Exit {
	switch {
	case slices.ContainsFunc(items, func(i item) bool { return i.Action == refused }):
		return cli.NeedsAttention
	case o.exitCode && slices.ContainsFunc(items, func(i item) bool { return i.Changes || i.Action == created || i.Action == changed }):
		return cli.UnderWay
	}
	return cli.Success
}

func (o *options) plan(ctx context.Context, document *unstructured.Unstructured, documents []*unstructured.Unstructured) (item, error) {
	i := slices.IndexFunc(o.planners, func(planner Planner) bool { return planner.Kind == document.GroupVersionKind().GroupKind() })
	if i < 0 {
		return item{Action: notPlanned}, nil
	}
	if document.GetName() == "" {
		return item{}, errors.New("metadata.name is missing")
	}
	api, err := o.env.API()
	if err != nil {
		return item{}, err
	}
	object, live, err := o.tryApply(ctx, document)
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return item{Action: refused, Prediction: Prediction{Refusal: err.Error()}}, nil
	} else if err != nil {
		return item{}, err
	}

	prediction, err := o.planners[i].Plan(ctx, &Request{API: api, Object: object, Live: live, Documents: documents})
	planned := item{Action: changed, Prediction: prediction}
	switch {
	case prediction.Refusal != "":
		planned.Action = refused
	case live == nil:
		planned.Action = created
	case reflect.DeepEqual(object.Object["spec"], live.Object["spec"]):
		planned.Action = unchanged
	}
	return planned, err
}

func (i *item) lines(style terminal.Style) []string {
	name := terminal.Printable(i.Kind + " " + path.Join(i.Namespace, i.Name))
	switch i.Action {
	case notPlanned:
		return []string{style.Faint(name + " is not a kind that can be planned")}
	case refused:
		return []string{style.Bold(name) + " would be " + style.Red(string(refused)), "  " + terminal.Printable(i.Refusal)}
	}
	lines := []string{style.Bold(name) + " would be " + string(i.Action)}
	if i.Details != nil {
		for _, line := range i.Details.Lines(style) {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}
