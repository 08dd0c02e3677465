package lieutenant

import (
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// These types have only the fields that are carried over. Every other is reported, known to us or not.

type reference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type synCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		clusterSettings `json:",inline"`
		TenantRef       reference `json:"tenantRef"`
		GitRepoTemplate struct {
			RepoType   string               `json:"repoType"`
			DeployKeys map[string]deployKey `json:"deployKeys"`
			Path       string               `json:"path"`
			RepoName   string               `json:"repoName"`
		} `json:"gitRepoTemplate"`
	} `json:"spec"`
	Status struct {
		BootstrapToken *struct {
			Token      string      `json:"token"`
			ValidUntil metav1.Time `json:"validUntil"`
			TokenValid bool        `json:"tokenValid"`
		} `json:"bootstrapToken"`
		Facts       map[string]string    `json:"facts"`
		CompileMeta v1alpha1.CompileMeta `json:"compileMeta"`
	} `json:"status"`
}

// clusterSettings are what a Cluster and a cluster template share.
type clusterSettings struct {
	DisplayName           string            `json:"displayName"`
	GitRepoURL            string            `json:"gitRepoURL"`
	GitHostKeys           string            `json:"gitHostKeys"`
	TenantGitRepoRevision string            `json:"tenantGitRepoRevision"`
	GlobalGitRepoRevision string            `json:"globalGitRepoRevision"`
	TokenLifeTime         string            `json:"tokenLifeTime"`
	Facts                 map[string]string `json:"facts"`
}

type deployKey struct {
	Type string `json:"type"`
	Key  string `json:"key"`
}

type synTenant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		DisplayName           string `json:"displayName"`
		GitRepoURL            string `json:"gitRepoURL"`
		GitRepoRevision       string `json:"gitRepoRevision"`
		GlobalGitRepoURL      string `json:"globalGitRepoURL"`
		GlobalGitRepoRevision string `json:"globalGitRepoRevision"`
		GitRepoTemplate       struct {
			RepoType string `json:"repoType"`
			Path     string `json:"path"`
			RepoName string `json:"repoName"`
		} `json:"gitRepoTemplate"`
		ClusterTemplate *synTemplate `json:"clusterTemplate"`
	} `json:"spec"`
	Status struct{} `json:"status"`
}

type synTemplate struct {
	clusterSettings `json:",inline"`
	GitRepoTemplate struct {
		RepoType     string    `json:"repoType"`
		Path         string    `json:"path"`
		RepoName     string    `json:"repoName"`
		APISecretRef reference `json:"apiSecretRef"`
	} `json:"gitRepoTemplate"`
}

// decode returns the paths of the fields that into has no place for.
func decode(obj *unstructured.Unstructured, into any) (unknown []string, err error) {
	obj = obj.DeepCopy()
	dropEmpty(obj.Object)
	data, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	strict, err := kjson.UnmarshalStrict(data, into, kjson.DisallowUnknownFields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("field %s holds a %s where a %s belongs: correct it, with quotes for a text",
			mismatch.Field, mismatch.Value, mismatch.Type.Kind())
	}
	for _, problem := range strict {
		if field, ok := errors.AsType[kjson.FieldError](problem); ok {
			unknown = append(unknown, field.FieldPath())
		}
	}
	return unknown, err
}

// dropEmpty removes nulls and empty objects, which Lieutenant's operator writes for fields that are not set.
func dropEmpty(fields map[string]any) {
	for name, value := range fields {
		inner, isObject := value.(map[string]any)
		dropEmpty(inner)
		emptyObject := isObject && len(inner) == 0
		if value == nil || emptyObject {
			delete(fields, name)
		}
	}
}
