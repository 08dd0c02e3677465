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

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// ErrUnreadable comes from reading one object whose spec does not decode. The object then holds what could be read.
// Lists and watches give such an object without an error: see kube.Unreadable.
var ErrUnreadable = errors.New("unreadable")

// ownKinds makes the requests whose replies are decoded into Fairlead's Go types. It decodes with kube.Salvage, which
// controller-runtime's client cannot be made to do, so that one bad object fails no list and ends no watch.
type ownKinds struct {
	rest    *rest.RESTClient
	mapper  meta.RESTMapper
	manager string
	dryRun  []string
}

func newOwnKinds(cfg *rest.Config, mapper meta.RESTMapper, manager string) (ownKinds, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout, cfg.APIPath, cfg.GroupVersion, cfg.ContentType = 0, "/apis", &v1alpha1.GroupVersion, runtime.ContentTypeJSON
	cfg.NegotiatedSerializer = salvagingCodecs{serializer.NewCodecFactory(kube.Scheme).WithoutConversion()}
	c, err := rest.RESTClientFor(cfg)
	return ownKinds{rest: c, mapper: mapper, manager: manager}, err
}

var ownPackage = reflect.TypeFor[v1alpha1.Bundle]().PkgPath()

func isOwnKind(obj runtime.Object) bool { return reflect.TypeOf(obj).Elem().PkgPath() == ownPackage }

// request begins a request about the resource of an object or a list.
func (o *ownKinds) request(verb string, obj runtime.Object, namespace string) (*rest.Request, error) {
	kind, err := apiutil.GVKForObject(obj, kube.Scheme)
	if err != nil {
		return nil, err
	}
	mapping, err := o.mapper.RESTMapping(schema.GroupKind{Group: kind.Group, Kind: strings.TrimSuffix(kind.Kind, "List")}, kind.Version)
	if err != nil {
		return nil, err
	}
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	return o.rest.Verb(verb).NamespaceIfScoped(namespace, namespaced).Resource(mapping.Resource.Resource), nil
}

func (o *ownKinds) get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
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

func (o *ownKinds) list(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	req, err := o.request("GET", list, options.Namespace)
	if err != nil {
		return err
	}
	return withOptions(req, options.AsListOptions()).Timeout(requestTimeout).Do(ctx).Into(list)
}

func (o *ownKinds) watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	req, err := o.request("GET", list, options.Namespace)
	if err != nil {
		return nil, err
	}
	raw := *options.AsListOptions()
	raw.Watch = true
	return withOptions(req, &raw).Watch(ctx)
}

func (o *ownKinds) update(ctx context.Context, obj client.Object, subresource ...string) error {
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

type salvagingCodecs struct{ runtime.NegotiatedSerializer }

func (c salvagingCodecs) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return salvagingDecoder{c.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type salvagingDecoder struct{ plain runtime.Decoder }

func (d salvagingDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	if into != nil {
		reflect.ValueOf(into).Elem().SetZero() // or fields that the reply lacks would stay
	}
	obj, kind, err := d.plain.Decode(data, defaults, into)
	if err == nil || kind == nil || kind.Group != v1alpha1.Group {
		return obj, kind, err
	}
	if into == nil {
		if into, err = kube.Scheme.New(*kind); err != nil {
			return nil, kind, err
		}
	}
	return into, kind, kube.Salvage(data, into)
}
