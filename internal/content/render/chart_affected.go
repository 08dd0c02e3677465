package render

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// unrepeatable finds the template functions that give another result each time.
var unrepeatable = regexp.MustCompile(`^(rand|gen|uuid|shuffle$|now$|ago$|bcrypt$|htpasswd$|encryptAES$)`)

// unaffected reports whether the chart gives the same on the cluster as it was and as it is. Chance and the clock are
// the same for both renders, or any change to a cluster would give every chart new passwords.
func (r *chartRun) unaffected(was Basis) bool {
	before, after := *r, *r
	before.capabilities = Capabilities{was.KubeVersion, slices.DeleteFunc(slices.Clone(r.capabilities.APIVersions), func(name string) bool {
		present, wasAsked := was.Asked[name]
		return wasAsked && !present
	})}
	drawn := map[string][]reflect.Value{}
	before.funcs, after.funcs = repeatable(drawn), repeatable(drawn)
	questions := maps.Clone(asked)
	defer func() { asked = questions }()
	old, err := before.runTemplates(r.revision)
	if err != nil {
		return false
	}
	now, err := after.runTemplates(r.revision)
	maps.DeleteFunc(old, isNotes)
	maps.DeleteFunc(now, isNotes)
	return err == nil && maps.Equal(old, now)
}

// repeatable returns functions for one render. The nth call of each gives what it gave in any render that shares drawn.
func repeatable(drawn map[string][]reflect.Value) template.FuncMap {
	funcs, calls := template.FuncMap{}, map[string]int{}
	for name, original := range sprig.TxtFuncMap() {
		if !unrepeatable.MatchString(name) {
			continue
		}
		f := reflect.ValueOf(original)
		funcs[name] = reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
			calls[name]++
			key := fmt.Sprint(name, calls[name])
			if drawn[key] == nil {
				drawn[key] = f.Call(args)
			}
			return drawn[key]
		}).Interface()
	}
	return funcs
}
