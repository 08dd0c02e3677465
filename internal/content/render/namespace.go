package render

import (
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/content/filetree"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

// withNamespace returns the text of a kustomization with its namespace set.
func withNamespace(text []byte, namespace string) ([]byte, error) {
	var kustomization types.Kustomization
	if err := kustomization.Unmarshal(text); err != nil {
		return nil, err
	}
	kustomization.Namespace = namespace
	return yaml.Marshal(kustomization)
}

// moveToNamespace builds a kustomization of the given manifests, so that references follow too, such as a RoleBinding's
// to a ServiceAccount.
func moveToNamespace(documents []manifest.Document, namespace string) ([]manifest.Document, error) {
	files := map[string][]byte{}
	kustomization := types.Kustomization{Namespace: namespace}
	for i, document := range documents {
		name := fmt.Sprintf("object-%d.yaml", i+1)
		text, err := asYAML(document.Value)
		if err != nil {
			return nil, err
		}
		files[name], kustomization.Resources = text, append(kustomization.Resources, name)
	}
	var err error
	if files[konfig.DefaultKustomizationFileName()], err = yaml.Marshal(kustomization); err != nil {
		return nil, err
	}
	generated := newSource(files, func(name string) ([]byte, error) { return files[name], nil })
	moved, err := generated.kustomize(filetree.Entry{Name: ".", IsDir: true}, "")
	if err != nil {
		// The user wrote no kustomization.
		cause := strings.TrimPrefix(err.Error(), "build the kustomization in .: ")
		return nil, errors.New("move the manifests to targetNamespace: " + cause)
	}
	for i := range moved {
		moved[i].At = fmt.Sprintf("object %d in targetNamespace", i+1)
	}
	return moved, nil
}
