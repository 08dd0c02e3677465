package expr

import (
	"errors"
	"fmt"
	"strings"
)

// Expand replaces each ${expression} in a string with its value. "$${" stands for a plain "${".
func (e *Env) Expand(template string, scope Scope) (string, error) {
	return substitute(template, func(source string) (string, error) {
		value, err := e.eval(source, scope)
		if err != nil {
			return "", err
		}
		return text(value)
	})
}

// CheckTemplate reports a mistake in a template, and otherwise returns its expressions.
func (e *Env) CheckTemplate(template string) (sources []string, err error) {
	_, err = substitute(template, func(source string) (string, error) {
		sources = append(sources, source)
		if _, err := e.compile(source); err != nil {
			return "", fmt.Errorf("%w; write $${ for a plain ${", err)
		}
		return "", nil
	})
	return sources, err
}

func substitute(template string, value func(source string) (string, error)) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(template, "${")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if strings.HasSuffix(before, "$") {
			out.WriteString("{")
			template = rest
			continue
		}
		source, after, closed := strings.Cut(rest, "}")
		if !closed {
			return "", errors.New("a ${ is never closed: add the }, or write $${ for a plain ${")
		}
		v, err := value(source)
		if err != nil {
			return "", fmt.Errorf("${%s}: %w", source, err)
		}
		out.WriteString(v)
		template = after
	}
}

// MapStrings returns a copy of a JSON value with every string in it replaced.
func MapStrings(value any, replace func(string) (string, error)) (_ any, err error) {
	switch v := value.(type) {
	case string:
		return replace(v)
	case []any:
		out := make([]any, len(v))
		for i := range v {
			if out[i], err = MapStrings(v[i], replace); err != nil {
				return nil, err
			}
		}
		return out, nil
	case map[string]any:
		out := make(map[string]any, len(v))
		for key := range v {
			if out[key], err = MapStrings(v[key], replace); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return value, nil
}
