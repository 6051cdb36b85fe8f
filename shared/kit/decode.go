package kit

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// unreadableAnnotation says why an object's spec was left out. It exists only in memory.
const unreadableAnnotation = "shoal.dev/unreadable"

// salvagingCodecs decode a custom resource without its spec if that doesn't fit the Go type, as a
// schema may admit a duration of "1d". One such object would otherwise fail the listing of all.
type salvagingCodecs struct{ runtime.NegotiatedSerializer }

func (c salvagingCodecs) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return salvagingDecoder{c.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type salvagingDecoder struct{ strict runtime.Decoder }

func (d salvagingDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := d.strict.Decode(data, defaults, into)
	if err == nil {
		return object, kind, nil
	}
	var salvaged salvage
	if json.Unmarshal(data, &salvaged) != nil {
		return nil, kind, err
	}
	if salvaged.Items == nil {
		return d.strict.Decode(withoutSpec(data, err), defaults, into)
	}
	for i, item := range salvaged.Items {
		if _, _, err := d.strict.Decode(item, nil, nil); err != nil {
			salvaged.Items[i] = withoutSpec(item, err)
		}
	}
	data, _ = json.Marshal(salvaged) // It has just come from JSON.
	return d.strict.Decode(data, defaults, into)
}

// salvage is a list, or an object less its spec.
type salvage struct {
	metav1.TypeMeta
	Metadata json.RawMessage   `json:"metadata,omitempty"`
	Status   json.RawMessage   `json:"status,omitempty"`
	Items    []json.RawMessage `json:"items,omitempty"`
}

func withoutSpec(data []byte, cause error) []byte {
	var object salvage
	var metadata metav1.ObjectMeta
	if json.Unmarshal(data, &object) != nil || json.Unmarshal(object.Metadata, &metadata) != nil {
		return data
	}
	metav1.SetMetaDataAnnotation(&metadata, unreadableAnnotation, cause.Error())
	object.Metadata, _ = json.Marshal(metadata)
	data, _ = json.Marshal(object)
	return data
}
