package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const maxNamedValues = 8

// compareValues says where a chart's values differ from those of the release that it takes over. It quotes none.
func compareValues(theirs *record, ours *Chart) string {
	var before, after map[string]any
	// Either may be absent, which is the same as empty.
	_, _ = json.Unmarshal(theirs.Config, &before), json.Unmarshal(ours.rendered.Record.Config, &after)
	keys := differingKeys("", before, after)
	if len(keys) == 0 {
		return ""
	}
	named := strings.Join(keys[:min(len(keys), maxNamedValues)], ", ")
	if more := len(keys) - maxNamedValues; more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("took over release %s, whose values differed from the Bundle's at %.500s: see helm get values --revision %d",
		ours.Name, named, theirs.Version)
}

func differingKeys(prefix string, before, after map[string]any) (keys []string) {
	all := map[string]any{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		was, wasMap := before[key].(map[string]any)
		is, isMap := after[key].(map[string]any)
		_, had := before[key]
		_, has := after[key]
		nestedBefore, nestedAfter := wasMap || !had, isMap || !has
		switch {
		case nestedBefore && nestedAfter:
			keys = append(keys, differingKeys(prefix+key+".", was, is)...)
		case had != has, !reflect.DeepEqual(before[key], after[key]):
			keys = append(keys, prefix+key)
		}
	}
	return keys
}
