// Package plan is `kubectl shoal plan`. It reads manifests, has the API server try them, and asks each kind's planner what would follow.
package plan

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// Planner predicts what applying an object of one kind would do. It writes nothing.
type Planner struct {
	Kind schema.GroupKind
	Plan func(context.Context, *Request) (Prediction, error)
}

// Request is an object that the API server would admit.
type Request struct {
	API *kit.API
	// Object is what would be stored, with its defaults. Live is what is stored now, or nil.
	Object, Live *unstructured.Unstructured
	// Documents are all those of the input, of any kind, as they were written.
	Documents []*unstructured.Unstructured
}

// Decode fills in a concrete type from Object.
func (r *Request) Decode(into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object.Object, into)
}

// Prediction is a planner's answer.
type Prediction struct {
	// Refusal is why the object would be refused, if that is so.
	Refusal string `json:"refusal,omitempty"`
	// Changes says that something would change besides the object itself.
	Changes bool    `json:"changes"`
	Details Details `json:"details,omitempty"`
}

// Details are marshalled for -o, and otherwise shown under the object's heading.
type Details interface {
	Lines(terminal.Style) []string
}
