package kit

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Filter narrows a watch or a list on the server. The zero value matches everything.
type Filter struct {
	Namespace string
	Name      string
	Labels    labels.Selector
	Fields    fields.Selector
	// Optional lets the API be absent: the cache is then empty, and fills when the API appears.
	// The service needs the right to list and watch that one CustomResourceDefinition.
	Optional bool
	// Sparse says that the view leaves out most of very many objects, which then take no memory at start-up either.
	Sparse bool
}

// HasLabel selects the objects that carry the label, with any value.
func HasLabel(key string) labels.Selector {
	exists, err := labels.NewRequirement(key, selection.Exists, nil)
	utilruntime.Must(err)
	return labels.NewSelector().Add(*exists)
}

func (f Filter) selectors() (byLabel, byField string) {
	if f.Labels != nil {
		byLabel = f.Labels.String()
	}
	var terms []fields.Selector
	if f.Name != "" {
		terms = append(terms, fields.OneTermEqualSelector("metadata.name", f.Name))
	}
	if f.Fields != nil {
		terms = append(terms, f.Fields)
	}
	return byLabel, fields.AndSelectors(terms...).String()
}

// surelyMatches is false also where only the server can tell.
func (f Filter) surelyMatches(object metav1.Object) bool {
	return f.Fields == nil &&
		(f.Namespace == "" || f.Namespace == object.GetNamespace()) &&
		(f.Name == "" || f.Name == object.GetName()) &&
		(f.Labels == nil || f.Labels.Matches(labels.Set(object.GetLabels())))
}
