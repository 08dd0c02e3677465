package hub

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

// Install does to a cluster what a hub does at its start, and under the hub's name, so that the hub finds nothing to add.
func Install(ctx context.Context, cfg *rest.Config) error {
	kube, err := guard.New(cfg, scheme.All, fieldManager)
	if err != nil {
		return err
	}
	return install(ctx, kube)
}

// Policies returns the admission policies and bindings that a hub installs.
func Policies() (policies []*unstructured.Unstructured, err error) {
	for manifest := range strings.SplitSeq(installManifests, "\n---\n") {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(manifest), obj); err != nil {
			return nil, err
		}
		if obj.GetKind() != "Namespace" {
			policies = append(policies, obj)
		}
	}
	return policies, nil
}
