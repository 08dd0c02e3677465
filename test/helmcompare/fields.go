package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// fields has each leaf of a document as JSON, under a path such as /spec/ports/0/name.
type fields map[string]string

var (
	// bookkeeping is the server's, the pretend kubelet's, and Fairlead's marks.
	bookkeeping = regexp.MustCompile(
		`^/status(/|$)|^/metadata/(resourceVersion|generation|creationTimestamp|managedFields/|(labels|annotations)/fairlead\.io/)`)
	// assigned are values that the server chooses. They are treated like those that a chart generates.
	assigned = regexp.MustCompile(`^/metadata/uid$|controller-uid$|^/spec/(clusterIP|clusterIPs/\d+|ports/\d+/nodePort|healthCheckNodePort)$`)
	// tokenVolume is the name that admission gives to a Pod's volume for its token.
	tokenVolume = regexp.MustCompile(`^"kube-api-access-\w{5}"$`)
	secretData  = regexp.MustCompile(`^/(data|stringData)/`)
)

func flatten(document any) fields {
	all := fields{}
	all.add("", document)
	return all
}

func (f fields) add(path string, value any) {
	if members, isMap := value.(map[string]any); isMap && len(members) > 0 {
		for key, member := range members {
			f.add(path+"/"+key, member)
		}
		return
	}
	if items, isList := value.([]any); isList && len(items) > 0 {
		for i, item := range items {
			f.add(fmt.Sprint(path, "/", i), item)
		}
		return
	}
	text, _ := json.Marshal(value) // it was read as JSON
	f[path] = string(text)
}

// objectFields returns what counts of a Kubernetes object. A Secret's values become digests, so that none is printed.
func objectFields(object map[string]any) fields {
	all := flatten(object)
	maps.DeleteFunc(all, func(path, _ string) bool { return bookkeeping.MatchString(path) })
	for path, value := range all {
		switch {
		case tokenVolume.MatchString(value):
			all[path] = `"kube-api-access"`
		case object["kind"] == "Secret" && secretData.MatchString(path) && !isBlank(value):
			all[path] = fmt.Sprintf("(digest %.6x)", sha256.Sum256([]byte(value)))
		}
	}
	return all
}

func isBlank(value string) bool { return slices.Contains([]string{"", `""`, "null", `"None"`}, value) }

// generatedFields are the fields, by item and path, that differ between two installs by Helm.
type generatedFields map[[2]string]bool

func findGenerated(first, second state) generatedFields {
	generated := generatedFields{}
	for name, item := range first {
		for path, value := range item.fields {
			if other, both := second[name].fields[path]; both && other != value {
				generated[[2]string{name, path}] = true
			}
		}
	}
	return generated
}

func (g generatedFields) has(name, path string) bool {
	return g[[2]string{name, path}] || assigned.MatchString(path)
}

// origin stands in for a generated value, which is never the same on two clusters. It tells when this cluster first had
// the value, and so whether a step kept it, made a new one, or went back to an earlier one.
func (s *side) origin(name, path string) string {
	value := s.now[name].fields[path]
	if isBlank(value) {
		return value
	}
	for i, earlier := range s.past {
		if earlier[name].fields[path] == value {
			return fmt.Sprintf("(as generated for revision %d)", i+1)
		}
	}
	return "(newly generated)"
}
