package registry

import (
	"bytes"
	_ "embed"
	"html/template"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/fairlead-io/fairlead/api"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

//go:embed docs.html
var docsTemplate string

// docsPage is the OpenAPI document as one page with no script, so it works where there is no internet.
var docsPage = sync.OnceValues(func() ([]byte, error) {
	doc, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		return nil, err
	}
	page, err := template.New("").Funcs(template.FuncMap{"base": path.Base, "fields": fieldsOf}).Parse(docsTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, doc)
	return out.Bytes(), err
})

type docsField struct {
	Schema   *openapi3.SchemaRef
	Required bool
}

// fieldsOf returns a schema's properties, with those of the schemas that it is made of.
func fieldsOf(schema *openapi3.Schema) map[string]docsField {
	properties, required := openapi3.Schemas{}, []string{}
	for _, part := range append(openapi3.SchemaRefs{{Value: schema}}, schema.AllOf...) {
		maps.Copy(properties, part.Value.Properties)
		required = append(required, part.Value.Required...)
	}
	fields := map[string]docsField{}
	for name, property := range properties {
		fields[name] = docsField{property, slices.Contains(required, name)}
	}
	return fields
}

func getDocs(w http.ResponseWriter) {
	page, err := docsPage()
	if err != nil {
		serve.Error(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	_, _ = w.Write(page) // fails only when the caller has left
}
