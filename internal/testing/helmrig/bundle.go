package helmrig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// bundle has default settings, but for the namespace that helm's --namespace and --create-namespace give.
func (r *Rig) bundle(chart *Chart, values Values) *v1alpha1.Bundle {
	return &v1alpha1.Bundle{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.HubNamespace, Name: chart.Name},
		Spec: v1alpha1.BundleSpec{
			Chart: &v1alpha1.ChartSource{Repository: r.repository.URL + "/" + chart.Name, Name: chart.title, Version: chart.Version},
			Helm: &v1alpha1.HelmOptions{
				Namespace: chart.Name, CreateNamespace: true, HelmValues: v1alpha1.HelmValues{Values: &runtime.RawExtension{Raw: values}},
			},
		},
	}
}

// Install creates the chart's Bundle. Like Adopt, Upgrade and RollBack, it does not wait for the agent.
func (r *Rig) Install(ctx context.Context, chart *Chart, values Values) error {
	return r.site.Kube.Create(ctx, r.bundle(chart, values))
}

// Adopt creates the chart's Bundle with adoptExisting.
func (r *Rig) Adopt(ctx context.Context, chart *Chart, values Values) error {
	bundle := r.bundle(chart, values)
	bundle.Spec.AdoptExisting = true
	return r.site.Kube.Create(ctx, bundle)
}

// Upgrade replaces the Bundle's values.
func (r *Rig) Upgrade(ctx context.Context, chart *Chart, values Values) error {
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/helm/values","value":%s}]`, values)
	return r.site.Kube.Patch(ctx, r.bundle(chart, nil), client.RawPatch(types.JSONPatchType, patch))
}

// RollBack does what 'fairlead bundle rollback --to 1' does.
func (r *Rig) RollBack(ctx context.Context, chart *Chart) error {
	return r.site.API.Do(ctx, http.MethodPost, bundlePath(chart)+"/rollback?to=1", nil, nil)
}

// Remove deletes the Bundle, and returns once the agent has dropped its record, which is the last thing it does.
func (r *Rig) Remove(ctx context.Context, chart *Chart) error {
	if err := r.site.Kube.Delete(ctx, r.bundle(chart, nil)); err != nil {
		return err
	}
	return r.await(ctx, func() error {
		kept, err := r.Ours.metadata.Resource(configMaps).Namespace(link.AgentNamespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, item := range kept.Items {
			if strings.HasPrefix(item.Name, "record-") {
				return errors.New("the agent has not finished the withdrawal")
			}
		}
		return nil
	})
}

// Status returns what 'fairlead bundle status' shows. It is empty until the hub has seen the Bundle's last edit.
func (r *Rig) Status(ctx context.Context, chart *Chart) (restapi.BundleStatus, error) {
	var live v1alpha1.Bundle
	err := r.site.Kube.Get(ctx, client.ObjectKey{Namespace: v1alpha1.HubNamespace, Name: chart.Name}, &live)
	if err != nil || live.Status.ObservedGeneration != live.Generation {
		return restapi.BundleStatus{}, err
	}
	var status restapi.BundleStatus
	err = r.site.API.Do(ctx, http.MethodGet, bundlePath(chart), nil, &status)
	return status, err
}

func bundlePath(chart *Chart) string { return "/bundles/" + v1alpha1.HubNamespace + "/" + chart.Name }
