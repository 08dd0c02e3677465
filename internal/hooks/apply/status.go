package apply

import "slices"

// Rebase carries the edit that made ours out of base over to theirs, which someone else made out of base meanwhile.
// Where both changed the same value, ours wins. Conditions are told apart by type. Nil stands for no value.
func Rebase(base, ours, theirs any) any {
	switch {
	case same(base, theirs), same(ours, theirs):
		return ours
	case same(base, ours):
		return theirs
	}
	if o, t := as[object](ours), as[object](theirs); o != nil && t != nil {
		return rebaseMaps(as[object](base), o, t)
	}
	b, o, t := as[[]any](base), as[[]any](ours), as[[]any](theirs)
	untyped := func(list []any) bool { return len(byKey(list, "type")) != len(list) }
	if o == nil || t == nil || untyped(b) || untyped(o) || untyped(t) {
		return ours
	}
	return inOrder(rebaseMaps(byKey(b, "type"), byKey(o, "type"), byKey(t, "type")), "type", slices.Concat(o, t))
}

func rebaseMaps(base, ours, theirs object) object {
	merged := object{}
	for _, side := range []object{ours, theirs} {
		for key := range side {
			if value := Rebase(base[key], ours[key], theirs[key]); value != nil {
				merged[key] = value
			}
		}
	}
	return merged
}
