package render

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Redact takes secrets out of a text, and keeps its lines.
func Redact(text string, secrets []string) string {
	if text == "" || len(secrets) == 0 {
		return text
	}
	values := make([]any, len(secrets))
	for i, secret := range secrets {
		values[i] = secret
	}
	return hide(text, values, nil)
}

// redact is hide for a library's message, which it makes one line.
func redact(text string, values any, keep []string) string {
	return strings.Join(strings.Fields(hide(text, values, keep)), " ")
}

// hide takes the scalars in values out of a text: whole or by line, and as they are, quoted or in base64. It leaves the
// names in keep alone, so that a message still says where to look.
func hide(text string, values any, keep []string) string {
	const hidden, short = "***", 4
	var pairs [][2]string
	add := func(old, with string) {
		if strings.Contains(text, old) {
			pairs = append(pairs, [2]string{old, with})
		}
	}
	text = text[:min(len(text), 64<<10)]
	for _, name := range keep {
		add(name, name)
	}
	eachScalar(values, func(scalar any) {
		if _, isBool := scalar.(bool); isBool || scalar == nil || scalar == "" {
			return
		}
		value := fmt.Sprint(scalar)
		quoted := strconv.Quote(value)
		add(quoted, `"`+hidden+`"`)
		forms := append(strings.Split(value, "\n"), value, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
		if number, ok := scalar.(float64); ok {
			forms = append(forms, strconv.FormatFloat(number, 'f', -1, 64))
		}
		for _, form := range forms {
			if form = strings.TrimSpace(form); len(form) >= short { // a shorter one is part of too many words
				add(form, hidden)
			}
		}
	})
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	var flat []string
	for _, pair := range pairs {
		flat = append(flat, pair[:]...)
	}
	return strings.NewReplacer(flat...).Replace(text)
}
