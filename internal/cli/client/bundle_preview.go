package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const maxBundleFileBytes = 4 << 20

func (f *bundleFlags) renderCommand() *cobra.Command {
	return f.previewCommand(cobra.Command{
		Use:   "render",
		Short: "Print the objects that a Bundle gives one cluster",
		Long: `Print the objects that a Bundle gives one cluster, from what its source holds now. With -f the Bundle is read from
a file, and need not exist. Nothing is changed, and the values of Secrets are hidden.`,
		Example: "  fairlead bundle render base --cluster c-edge-1\n  fairlead bundle render -f bundle.yaml --cluster c-edge-1",
	}, func(s session, preview restapi.Preview) error {
		if !preview.Selected {
			return errors.New("the Bundle's clusterSelector does not select that cluster")
		}
		return s.out.Print(map[string]any{"apiVersion": "v1", "kind": "List", "items": preview.Objects}, func() {
			for _, obj := range preview.Objects {
				fmt.Fprintf(s.out.Out, "---\n%s", asYAML(obj))
			}
		})
	})
}

func (f *bundleFlags) diffCommand() *cobra.Command {
	cmd := f.previewCommand(cobra.Command{
		Use:   "diff",
		Short: "Show what a change would do to one cluster",
		Long: `Compare what a cluster is offered now with what the Bundle in a file would give it. Without -f, compare it with the
stored Bundle as its source stands now. Nothing is changed. Exits 0 if they are the same, 1 if they differ, 2 on an error.`,
		Example: "  fairlead bundle diff -f bundle.yaml --cluster c-edge-1",
	}, func(s session, preview restapi.Preview) error {
		if preview.OfferedError != "" {
			fmt.Fprintln(s.cmd.ErrOrStderr(), "What the cluster is offered now does not render:", console.Printable(preview.OfferedError))
		}
		before, after := byID(preview.Offered), byID(preview.Objects)
		all := maps.Clone(before)
		maps.Copy(all, after)
		var text []byte
		for _, id := range slices.Sorted(maps.Keys(all)) {
			text = append(text, diff.Diff(console.Printable(id)+" (offered)", before[id], console.Printable(id)+" (next)", after[id])...)
		}
		if err := s.out.Print(preview, func() { _, _ = s.out.Out.Write(text) }); err != nil || len(text) == 0 {
			return err
		}
		return console.ExitError{Code: 1}
	})
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, differs := errors.AsType[console.ExitError](err); err == nil || differs {
			return err
		}
		return console.ExitError{Code: 2, Err: err}
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return console.ExitError{Code: 2, Err: err} })
	return cmd
}

func asYAML(obj map[string]any) []byte {
	data, _ := yaml.Marshal(obj) // it came as JSON
	return data
}

func byID(objects []map[string]any) map[string][]byte {
	texts := map[string][]byte{}
	for _, fields := range objects {
		obj := &unstructured.Unstructured{Object: fields}
		id := manifest.IDOf(obj)
		id.Namespace = obj.GetNamespace()
		texts[strings.TrimSuffix(id.String()+"."+id.GroupKind.Group, ".")] = asYAML(fields)
	}
	return texts
}

func (f *bundleFlags) previewCommand(cmd cobra.Command, show func(session, restapi.Preview) error) *cobra.Command {
	var in restapi.PreviewRequest
	var file string
	cmd.Use += " [[NAMESPACE/]NAME] --cluster ID [-f FILE]"
	cmd.RunE = f.client.run(func(s session, args []string) error {
		var bundle string
		switch {
		case in.Cluster == "":
			return errors.New("name the cluster to render for with --cluster")
		case len(args) > 1, len(args) == 0 && file == "":
			return errors.New("name one Bundle, or give a file with -f")
		case len(args) == 1:
			bundle = qualifiedBundle(f.namespace, args[0])
		}
		if file != "" {
			read, err := readBundleFile(s.cmd.InOrStdin(), file, f.namespace, bundle)
			if err != nil {
				return err
			}
			bundle, in.Spec = read.Namespace+"/"+read.Name, &read.Spec
		}
		var preview restapi.Preview
		if err := s.do(http.MethodPost, bundlePath(bundle)+"/preview", in, &preview); err != nil {
			return err
		}
		if preview.Caveat != "" {
			fmt.Fprintln(s.cmd.ErrOrStderr(), console.Printable(preview.Caveat))
		}
		return show(s, preview)
	})
	cmd.Flags().StringVar(&in.Cluster, "cluster", "", "id of the cluster whose labels, facts and overrides apply")
	cmd.Flags().StringVarP(&file, "file", "f", "", "YAML or JSON file with the Bundle as it would be applied; - is standard input")
	cmd.Flags().StringSliceVar(&in.APIVersions, "api-versions", nil,
		"APIs that a chart sees beside Kubernetes' own, as in monitoring.coreos.com/v1")
	_ = cmd.RegisterFlagCompletionFunc("cluster", f.client.completeIDs(clusterPath))
	return &cmd
}

// readBundleFile returns the file's one Bundle, or the one called wanted.
func readBundleFile(stdin io.Reader, file, namespace, wanted string) (*v1alpha1.Bundle, error) {
	data, err := console.ReadInput(stdin, file, maxBundleFileBytes)
	if err != nil {
		return nil, err
	}
	documents, err := manifest.Read(file, data)
	if err != nil {
		return nil, err
	}
	var found []*v1alpha1.Bundle
	for _, document := range manifest.Flatten(documents) {
		fields, _ := document.Value.(map[string]any)
		if fields["kind"] != "Bundle" {
			continue
		}
		bundle := &v1alpha1.Bundle{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, bundle, true); err != nil {
			return nil, fmt.Errorf("%s: %w", document.At, err)
		}
		bundle.Namespace = cmp.Or(bundle.Namespace, namespace)
		meant := wanted == "" || wanted == bundle.Namespace+"/"+bundle.Name
		if meant && bundle.Name != "" {
			found = append(found, bundle)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("%s has no Bundle %s", file, cmp.Or(wanted, "with a name"))
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%s has %d Bundles: name one of them", file, len(found))
}
