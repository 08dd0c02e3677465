package clustertemplate

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

func displayName(text string, facts map[string]string) (string, error) {
	cluster := &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: "c-a", Annotations: map[string]string{"a/b": "c"}}, Spec: v1alpha1.ClusterSpec{Facts: facts},
	}
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: "t-a"}}
	tenant.Spec.DisplayName, tenant.Spec.ClusterTemplate = "Acme", &v1alpha1.ClusterTemplate{DisplayName: text}
	err := Fill(cluster, tenant)
	return cluster.Spec.DisplayName, err
}

func TestATemplateSeesLieutenantsFields(t *testing.T) {
	for text, want := range map[string]string{
		`{{ .Name }} {{ .Spec.TenantRef.Name }} {{ .Tenant.Name }} {{ .Tenant.Spec.DisplayName }}`: "c-a t-a t-a Acme",
		`{{ index .Annotations "a/b" }}{{ .Spec.Facts.missing }}{{ index .Labels "missing" }}`:     "c",
		`{{ if eq .Spec.Facts.cloud "aws" }}A{{ else }}B{{ end }}{{ or .Spec.DisplayName "-" }}`:   "A-",
		`{{/* nothing */}}`: "",
	} {
		if got, err := displayName(text, map[string]string{"cloud": "aws"}); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestATemplateThatCouldRunAwayIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{{ range 1000000000 }}{{ end }}`:                             "range and template",
		`{{ if false }}{{ else }}{{ range 9 }}{{ end }}{{ end }}`:     "range and template",
		`{{ define "a" }}{{ template "a" }}{{ end }}{{template "a"}}`: "range and template",
		`{{ len (printf "%999999d" 1) }}`:                             "function printf",
		`{{ with .Name | js }}{{ end }}`:                              "function js",
		`{{ $a := .Name }}`:                                           "variables",
		`{{ .Tenant.Spec.Tokens }}`:                                   "Tokens",
		`{{ .Spec.Facts.long }}`:                                      "result is longer",
		strings.Repeat("x", maxTemplateBytes+1):                       "longer than the limit",
	} {
		_, err := displayName(text, map[string]string{"long": strings.Repeat("x", maxOutputBytes+1)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v; want %q", text, err, want)
		}
	}
}

func TestAnyTemplateRendersOrIsRefusedAndFactsStayText(t *testing.T) {
	word := rapid.SampledFrom([]string{
		"{{", "}}", " ", ".", ".Name", ".Spec.Facts", "if ", "else", "end", "with ", "(", ")",
		"index ", "slice ", `"a"`, "9", "|", "define ", "$", "nil",
	})
	rapid.Check(t, func(t *rapid.T) {
		_, err := displayName(strings.Join(rapid.SliceOf(word).Draw(t, "words"), ""), nil)
		if err != nil && !strings.HasPrefix(err.Error(), "clusterTemplate.displayName: ") {
			t.Fatal(err)
		}
		fact := strings.Join(rapid.SliceOfN(word, 0, 20).Draw(t, "fact"), "")
		if got, err := displayName("{{ .Spec.Facts.a }}", map[string]string{"a": fact}); got != fact || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
