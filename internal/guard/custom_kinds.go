package guard

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// ErrUnreadable comes from reading one object whose spec does not decode. The object then contains what could be read.
// Lists and watches give such an object without an error: see kube.Unreadable.
var ErrUnreadable = errors.New("unreadable")

// customKinds makes the requests whose replies are decoded into Go types of custom kinds. It decodes with kube.Salvage, which
// controller-runtime's client cannot be made to do, so that one bad object fails no list and ends no watch.
type customKinds struct {
	rest    *rest.RESTClient
	scheme  *runtime.Scheme
	mapper  meta.RESTMapper
	manager string
	dryRun  []string
}

func newCustomKinds(cfg *rest.Config, scheme *runtime.Scheme, mapper meta.RESTMapper, manager string) (customKinds, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout, cfg.ContentType = 0, runtime.ContentTypeJSON
	cfg.NegotiatedSerializer = salvagingCodecs{serializer.NewCodecFactory(scheme).WithoutConversion(), scheme}
	c, err := rest.UnversionedRESTClientFor(cfg)
	return customKinds{rest: c, scheme: scheme, mapper: mapper, manager: manager}, err
}

// has reports whether obj is a Go struct of a custom kind, or a list of them.
func (o *customKinds) has(obj runtime.Object) bool {
	if _, untyped := obj.(runtime.Unstructured); untyped {
		return false
	}
	kinds, _, err := o.scheme.ObjectKinds(obj)
	return err == nil && !kube.IsBuiltIn(kinds[0].Group)
}

// request begins a request about the resource of an object or a list.
func (o *customKinds) request(verb string, obj runtime.Object, namespace string) (*rest.Request, error) {
	kind, err := apiutil.GVKForObject(obj, o.scheme)
	if err != nil {
		return nil, err
	}
	mapping, err := o.mapper.RESTMapping(schema.GroupKind{Group: kind.Group, Kind: strings.TrimSuffix(kind.Kind, "List")}, kind.Version)
	if err != nil {
		return nil, err
	}
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	req := o.rest.Verb(verb).AbsPath("/apis", kind.Group, kind.Version)
	return req.NamespaceIfScoped(namespace, namespaced).Resource(mapping.Resource.Resource), nil
}

func (o *customKinds) get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	req, err := o.request("GET", obj, key.Namespace)
	if err != nil {
		return err
	}
	options := (&client.GetOptions{}).ApplyOptions(opts).AsGetOptions()
	if err := withOptions(req, options).Name(key.Name).Timeout(requestTimeout).Do(ctx).Into(obj); err != nil {
		return err
	}
	if problem := kube.Unreadable(obj); problem != "" {
		return fmt.Errorf("%s is %w: %s", key.Name, ErrUnreadable, problem)
	}
	return nil
}

func (o *customKinds) list(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	req, err := o.request("GET", list, options.Namespace)
	if err != nil {
		return err
	}
	return withOptions(req, options.AsListOptions()).Timeout(requestTimeout).Do(ctx).Into(list)
}

func (o *customKinds) watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	req, err := o.request("GET", list, options.Namespace)
	if err != nil {
		return nil, err
	}
	raw := *options.AsListOptions()
	raw.Watch = true
	return withOptions(req, &raw).Watch(ctx)
}

func (o *customKinds) update(ctx context.Context, obj client.Object, subresource ...string) error {
	req, err := o.request("PUT", obj, obj.GetNamespace())
	if err != nil {
		return err
	}
	req = withOptions(req, &metav1.UpdateOptions{FieldManager: o.manager, DryRun: o.dryRun}).Name(obj.GetName()).SubResource(subresource...)
	return req.Body(obj).Timeout(requestTimeout).Do(ctx).Into(obj)
}

func withOptions(req *rest.Request, options runtime.Object) *rest.Request {
	return req.SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

type salvagingCodecs struct {
	runtime.NegotiatedSerializer
	scheme *runtime.Scheme
}

func (c salvagingCodecs) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return salvagingDecoder{c.NegotiatedSerializer.DecoderToVersion(decoder, version), c.scheme}
}

type salvagingDecoder struct {
	plain  runtime.Decoder
	scheme *runtime.Scheme
}

func (d salvagingDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	if into != nil {
		reflect.ValueOf(into).Elem().SetZero() // or fields that the reply lacks would stay
	}
	obj, kind, err := d.plain.Decode(data, defaults, into)
	if err == nil || kind == nil || kube.IsBuiltIn(kind.Group) {
		return obj, kind, err
	}
	if into == nil {
		if into, err = d.scheme.New(*kind); err != nil {
			return nil, kind, err
		}
	}
	return into, kind, kube.Salvage(data, into)
}
