package cluster

import (
	"context"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"

	"shoal.dev/shared/api/v1alpha1"
)

// Object is a pointer to an API type, such as *corev1.Pod.
type Object interface {
	metav1.Object
	runtime.Object
}

var scheme = runtime.NewScheme()

func init() { Register(clientscheme.AddToScheme, v1alpha1.AddToScheme) }

// Register makes further API groups known. Call it from init or TestMain. Kubernetes' and Shoal's own already are.
func Register(groups ...func(*runtime.Scheme) error) {
	for _, add := range groups {
		utilruntime.Must(add(scheme))
	}
}

// KeyOf is how this package names an object: "namespace/name", or "name" if it has no namespace.
func KeyOf(object metav1.Object) string { return cache.MetaObjectToName(object).String() }

// Resource returns an untyped client for an object's kind and namespace.
func (c *Cluster) Resource(object Object) (dynamic.ResourceInterface, error) {
	kind, err := kindOf(object)
	if err != nil {
		return nil, err
	}
	mapping, err := c.mapping(kind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return c.Dynamic.Resource(mapping.Resource), nil
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace()), nil
}

// ResourceNamed returns an untyped client for all namespaces, given a resource's plural name.
func (c *Cluster) ResourceNamed(group, plural string) (dynamic.ResourceInterface, error) {
	c.mapper.Reset()
	resource, err := c.mapper.ResourceFor(schema.GroupVersionResource{Group: group, Resource: plural})
	return c.Dynamic.Resource(resource), err
}

func kindOf(object runtime.Object) (schema.GroupVersionKind, error) {
	kinds, _, err := scheme.ObjectKinds(object)
	if err != nil {
		return schema.GroupVersionKind{}, fmt.Errorf("%w: see cluster.Register", err)
	}
	return kinds[0], nil
}

// mapping allows for a CRD that is stored and not yet in discovery.
func (c *Cluster) mapping(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(pollPeriod) {
		mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if !meta.IsNoMatchError(err) || time.Now().After(deadline) {
			return mapping, err
		}
		c.mapper.Reset()
	}
}

func resourceFor[T Object](c *Cluster, key string) (client dynamic.ResourceInterface, name string, err error) {
	namespace, name, err := cache.SplitMetaNamespaceKey(key)
	if err != nil {
		return nil, "", err
	}
	object := newObject[T]()
	object.SetNamespace(namespace)
	client, err = c.Resource(object)
	return client, name, err
}

func newObject[T Object]() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }

// As converts an untyped object, passing on the error of the call that returned it.
func As[T Object](untyped *unstructured.Unstructured, err error) (object T, _ error) {
	if err != nil {
		return object, err
	}
	object = newObject[T]()
	return object, runtime.DefaultUnstructuredConverter.FromUnstructured(untyped.Object, object)
}

// Untyped is the reverse of As.
func Untyped(object Object) (*unstructured.Unstructured, error) {
	kind, err := kindOf(object)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	untyped := &unstructured.Unstructured{Object: content}
	untyped.SetGroupVersionKind(kind)
	return untyped, err
}

// Create stores a new object, and returns it as stored.
func Create[T Object](ctx context.Context, c *Cluster, object T) (created T, _ error) {
	client, err := c.Resource(object)
	if err != nil {
		return created, err
	}
	untyped, err := Untyped(object)
	if err != nil {
		return created, err
	}
	return As[T](client.Create(ctx, untyped, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}))
}

// Get reads an object by its key.
func Get[T Object](ctx context.Context, c *Cluster, key string) (object T, _ error) {
	client, name, err := resourceFor[T](c, key)
	if err != nil {
		return object, err
	}
	return As[T](client.Get(ctx, name, metav1.GetOptions{}))
}

// List reads the objects that match a label selector. Namespace and selector may be empty.
func List[T Object](ctx context.Context, c *Cluster, namespace, selector string) ([]T, error) {
	client, _, err := resourceFor[T](c, namespace+"/")
	if err != nil {
		return nil, err
	}
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	objects := make([]T, len(list.Items))
	for i := range list.Items {
		objects[i], err = As[T](&list.Items[i], err)
	}
	return objects, err
}

// Edit reads, changes and writes an object or one of its subresources, again after a conflict.
func Edit[T Object](ctx context.Context, c *Cluster, key string, change func(T), subresource ...string) (object T, _ error) {
	client, name, err := resourceFor[T](c, key)
	for err == nil {
		if object, err = As[T](client.Get(ctx, name, metav1.GetOptions{})); err != nil {
			break
		}
		change(object)
		untyped, err := Untyped(object)
		if err == nil {
			untyped, err = client.Update(ctx, untyped, metav1.UpdateOptions{}, subresource...)
		}
		if !apierrors.IsConflict(err) {
			return As[T](untyped, err)
		}
	}
	return object, err
}

// Delete asks for an object's deletion, as kubectl does, and doesn't wait for it.
func (c *Cluster) Delete(ctx context.Context, object Object) error {
	client, err := c.Resource(object)
	if err != nil {
		return err
	}
	return client.Delete(ctx, object.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// Wait returns the first version of an object, from the present one on, of which done is true.
// If the context ends first, it returns the last version that it saw, if any, with the error.
func Wait[T Object](ctx context.Context, c *Cluster, key string, done func(T) bool) (last T, _ error) {
	client, name, err := resourceFor[T](c, key)
	if err != nil {
		return last, err
	}
	err = Follow(ctx, client, name, func(untyped *unstructured.Unstructured) (_ bool, err error) {
		if untyped == nil {
			return false, nil
		}
		last, err = As[T](untyped, nil)
		return err == nil && done(last), err
	})
	return last, err
}

// WaitGone returns once no object has that key.
func WaitGone[T Object](ctx context.Context, c *Cluster, key string) error {
	client, name, err := resourceFor[T](c, key)
	if err != nil {
		return err
	}
	return Follow(ctx, client, name, func(untyped *unstructured.Unstructured) (bool, error) { return untyped == nil, nil })
}

// Follow shows each version of one object to see, and nil while there is none, until see is done.
// It outlasts an outage of the API server.
func Follow(ctx context.Context, client dynamic.ResourceInterface, name string, see func(*unstructured.Unstructured) (done bool, _ error)) error {
	return Poll(ctx, func(ctx context.Context) (bool, error) {
		options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
		list, err := client.List(ctx, options)
		if err != nil {
			return false, nil // Try again.
		}
		var object *unstructured.Unstructured
		if len(list.Items) > 0 {
			object = &list.Items[0]
		}
		if done, err := see(object); done || err != nil {
			return done, err
		}
		options.ResourceVersion = list.GetResourceVersion()
		watcher, err := client.Watch(ctx, options)
		if err != nil {
			return false, nil // Try again.
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if event.Type == watch.Error {
				break
			}
			if object, _ = event.Object.(*unstructured.Unstructured); event.Type == watch.Deleted {
				object = nil
			}
			if done, err := see(object); done || err != nil {
				return done, err
			}
		}
		return false, nil
	})
}

const pollPeriod = 50 * time.Millisecond

// Poll calls done until it is true or fails, or the context ends.
func Poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, done)
}
