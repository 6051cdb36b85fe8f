package kit

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 250
)

// Client reads and writes one kind on the API server. The caches that are built on it
// show its writes at once, so a sync never acts on a state older than its own.
type Client[T Object] struct {
	api      *API
	kind     schema.GroupVersionKind
	resource string
	rest     rest.Interface
	newList  func() runtime.Object
	caches   observers[T]
}

// NewClient returns a client for a registered type, given its plural name.
func NewClient[T Object](api *API, resource string) *Client[T] {
	kinds, _, err := scheme.Scheme.ObjectKinds(newObject[T]())
	utilruntime.Must(err)
	return NewClientFor[T](api, kinds[0], resource)
}

// NewClientFor is NewClient for the types that don't tell their kind:
// *metav1.PartialObjectMetadata and *unstructured.Unstructured.
func NewClientFor[T Object](api *API, kind schema.GroupVersionKind, resource string) *Client[T] {
	c := &Client[T]{api: api, kind: kind, resource: resource}
	config := rest.CopyConfig(api.Config)
	switch any(*new(T)).(type) {
	case *unstructured.Unstructured:
		config = dynamic.ConfigFor(config)
		c.newList = func() runtime.Object { return &unstructured.UnstructuredList{} }
	case *metav1.PartialObjectMetadata:
		config = metadata.ConfigFor(config)
		c.newList = func() runtime.Object { return &metav1.PartialObjectMetadataList{} }
	default:
		config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
		switch origin := reflect.TypeFor[T]().Elem().PkgPath(); {
		case strings.HasPrefix(origin, "k8s.io/"):
			config.ContentType = runtime.ContentTypeProtobuf
			config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
		case strings.HasPrefix(origin, "shoal.dev/"):
			config.NegotiatedSerializer = salvagingCodecs{config.NegotiatedSerializer}
		}
		list, err := scheme.Scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
		utilruntime.Must(err)
		c.newList = list.DeepCopyObject
	}
	config.GroupVersion, config.APIPath = ptr.To(kind.GroupVersion()), "/apis"
	if kind.Group == "" {
		config.APIPath = "/api"
	}
	var err error
	c.rest, err = rest.RESTClientForConfigAndClient(config, api.HTTP)
	utilruntime.Must(err) // Connect has accepted the same config.
	return c
}

// Kind is the group, version and kind of the client's objects.
func (c *Client[T]) Kind() schema.GroupVersionKind { return c.kind }

// Fetch reads an object from the API server. Syncs read caches instead, where they can.
func (c *Client[T]) Fetch(ctx context.Context, namespace, name string) (T, error) {
	object := newObject[T]()
	return object, c.request("GET", namespace, "").Name(name).Timeout(requestTimeout).Do(ctx).Into(object)
}

// FetchAll reads every matching object from the API server.
func (c *Client[T]) FetchAll(ctx context.Context, filter Filter) ([]T, error) {
	var objects []T
	for next := ""; ; {
		page, err := c.fetchPage(ctx, filter, next, func(object T) { objects = append(objects, object) })
		if err != nil || page.Continue == "" {
			return objects, err
		}
		next = page.Continue
	}
}

// Create is for objects that are made once and never changed. Others go through [Store.Ensure].
func (c *Client[T]) Create(ctx context.Context, object T) (T, error) {
	return c.write(ctx, c.request("POST", object.GetNamespace(), "").Body(object))
}

// CheckCreate asks the API server whether it would admit the object, and stores nothing.
func (c *Client[T]) CheckCreate(ctx context.Context, object T) error {
	return c.request("POST", object.GetNamespace(), "").Param("dryRun", metav1.DryRunAll).
		Timeout(requestTimeout).Body(object).Do(ctx).Error()
}

// Post sends a body to a subresource, such as a pod's eviction.
func (c *Client[T]) Post(ctx context.Context, namespace, name, subresource string, body runtime.Object) error {
	// A 429 from an eviction asks for a wait of many seconds, which is the caller's to schedule.
	return c.request("POST", namespace, "").Name(name).SubResource(subresource).MaxRetries(0).
		Timeout(requestTimeout).Body(body).Do(ctx).Error()
}

// UpdateStatus replaces the status, unless the object has changed since it was read.
func (c *Client[T]) UpdateStatus(ctx context.Context, object T) (T, error) {
	return c.write(ctx, c.request("PUT", object.GetNamespace(), "").Name(object.GetName()).SubResource("status").Body(object))
}

// Patch sends the value as a JSON merge patch, in which nil removes a key.
func (c *Client[T]) Patch(ctx context.Context, namespace, name string, patch any, subresource ...string) (T, error) {
	return c.patch(ctx, c.request("PATCH", namespace, "").Name(name).SubResource(subresource...), types.MergePatchType, patch)
}

// Apply sends the object by server-side apply, always. [Store.Ensure] does so only on a change.
func (c *Client[T]) Apply(ctx context.Context, object T) (T, error) {
	fields, err := c.intent(object)
	if err != nil {
		return object, err
	}
	return c.ApplyFields(ctx, object.GetNamespace(), object.GetName(), fields)
}

// ApplyFields applies part of an object, or of its status, that others write too.
// The fields must marshal to JSON with an apiVersion and a kind.
func (c *Client[T]) ApplyFields(ctx context.Context, namespace, name string, fields any, subresource ...string) (T, error) {
	return c.patch(ctx, c.applying(namespace, name).SubResource(subresource...), types.ApplyPatchType, fields)
}

// CheckApply returns what ApplyFields would make of the object, and stores nothing.
func (c *Client[T]) CheckApply(ctx context.Context, namespace, name string, fields any) (T, error) {
	result := newObject[T]()
	body, err := json.Marshal(fields)
	if err != nil {
		return result, fmt.Errorf("encode a patch for %s: %w", c.resource, err)
	}
	return result, c.applying(namespace, name).Param("dryRun", metav1.DryRunAll).Param("fieldManager", c.api.Name).
		SetHeader("Content-Type", string(types.ApplyPatchType)).Timeout(requestTimeout).Body(body).Do(ctx).Into(result)
}

// applying spares the server a second parse, which only looks for keys given twice. It refuses unknown fields anyway.
func (c *Client[T]) applying(namespace, name string) *rest.Request {
	return c.request("PATCH", namespace, "").Name(name).Param("force", "true").Param("fieldValidation", metav1.FieldValidationIgnore)
}

// Delete deletes this very object, never a later one of the same name. One that is gone is no error.
func (c *Client[T]) Delete(ctx context.Context, object T) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return c.delete(ctx, object, nil)
}

// DeleteNow is Delete without a grace period, for a pod that no kubelet will see off.
func (c *Client[T]) DeleteNow(ctx context.Context, object T) error {
	return c.delete(ctx, object, ptr.To[int64](0))
}

func (c *Client[T]) delete(ctx context.Context, object T, graceSeconds *int64) error {
	options := &metav1.DeleteOptions{
		GracePeriodSeconds: graceSeconds,
		Preconditions:      metav1.NewUIDPreconditions(string(object.GetUID())),
		PropagationPolicy:  ptr.To(metav1.DeletePropagationBackground),
	}
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	err = c.request("DELETE", object.GetNamespace(), "").Name(object.GetName()).Timeout(requestTimeout).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	deleting := Copy(object)
	deleting.SetDeletionTimestamp(ptr.To(metav1.Now()))
	c.caches.each(func(cache observer[T]) { cache.Deleting(deleting) })
	return nil
}

func (c *Client[T]) patch(ctx context.Context, request *rest.Request, format types.PatchType, patch any) (T, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return *new(T), fmt.Errorf("encode a patch for %s: %w", c.resource, err)
	}
	return c.write(ctx, request.SetHeader("Content-Type", string(format)).Body(body))
}

func (c *Client[T]) write(ctx context.Context, request *rest.Request) (T, error) {
	written := newObject[T]()
	if err := request.Param("fieldManager", c.api.Name).Timeout(requestTimeout).Do(ctx).Into(written); err != nil {
		return written, err
	}
	c.caches.each(func(cache observer[T]) { cache.Written(Copy(written)) })
	return written, nil
}

func (c *Client[T]) fetchPage(ctx context.Context, filter Filter, next string, each func(T)) (metav1.ListMeta, error) {
	list := c.newList()
	err := c.collection(filter, metav1.ListOptions{Limit: pageSize, Continue: next}, "List").Timeout(requestTimeout).Do(ctx).Into(list)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	page := list.(metav1.ListInterface)
	return metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()},
		meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
			each(item.(T))
			return nil
		})
}

func (c *Client[T]) watch(ctx context.Context, filter Filter, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return c.collection(filter, options, "").Watch(ctx)
}

func (c *Client[T]) collection(filter Filter, options metav1.ListOptions, kindSuffix string) *rest.Request {
	options.LabelSelector, options.FieldSelector = filter.selectors()
	return c.request("GET", filter.Namespace, kindSuffix).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (c *Client[T]) request(verb, namespace, kindSuffix string) *rest.Request {
	request := c.rest.Verb(verb).NamespaceIfScoped(namespace, namespace != "").Resource(c.resource)
	if _, metadataOnly := any(*new(T)).(*metav1.PartialObjectMetadata); metadataOnly {
		as := ";as=PartialObjectMetadata" + kindSuffix + ";g=meta.k8s.io;v=v1"
		request.SetHeader("Accept", runtime.ContentTypeProtobuf+as+","+runtime.ContentTypeJSON+as)
	}
	return request
}

// Copy returns a deep copy, which a sync may change. It must not change what a cache returns.
func Copy[T Object](object T) T { return object.DeepCopyObject().(T) }

func newObject[T Object]() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }
