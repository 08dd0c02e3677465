package race

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

const maxHTTPBody = 16 << 20

// direct ignores proxy settings, follows no redirect, and keeps no connection to a program that may be killed.
var direct = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// reply is the answer to an HTTP request, or a command's exit code and output.
type reply struct {
	status   int
	header   http.Header
	body     []byte
	attempts int
}

func (r *reply) ok() bool { return r.status >= http.StatusOK && r.status < http.StatusMultipleChoices }

// value is the reply as CEL sees it.
func (r *reply) value() map[string]any {
	headers := map[string]any{}
	for name := range r.header {
		headers[strings.ToLower(name)] = r.header.Get(name)
	}
	return map[string]any{"status": r.status, "headers": headers, "body": string(r.body), "json": parseJSON(r.body), "attempts": r.attempts}
}

// parseJSON gives nil for anything else.
func parseJSON(data []byte) (value any) {
	if kjson.Unmarshal(data, &value) != nil {
		return nil
	}
	return value
}

// call makes one request. Its errors leave out the URL, which may contain a token.
func call(ctx context.Context, method, address string, header http.Header, body []byte) (*reply, error) {
	r, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	if header != nil {
		r.Header = header
	}
	resp, err := direct.Do(r)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxHTTPBody))
	return &reply{status: resp.StatusCode, header: resp.Header, body: data}, err
}

// encodeBody sends a string as it is, and any other value as JSON.
func (a actor) encodeBody(value any, header http.Header) ([]byte, error) {
	value, err := a.expandValue(value)
	if err != nil || value == nil {
		return nil, err
	}
	if text, ok := value.(string); ok {
		return []byte(text), nil
	}
	header.Set("Content-Type", "application/json")
	return json.Marshal(value)
}

// http repeats a request as a careful client would: after a broken connection, a 429 or a 5xx, and until its
// condition holds.
func (a actor) http(ctx context.Context, h scenario.HTTP) (last *reply, _ error) {
	header := http.Header{}
	body, err := a.encodeBody(h.Body, header)
	if err != nil {
		return nil, err
	}
	templates, names := []string{h.URL, h.Token}, []string{}
	for name, value := range h.Headers {
		templates, names = append(templates, string(value)), append(names, name)
	}
	values, err := a.expand(templates...)
	if err != nil {
		return nil, err
	}
	if token := strings.TrimSpace(values[1]); token != "" {
		a.bed.secrets.add(token)
		header.Set("Authorization", "Bearer "+token)
	}
	for i, name := range names {
		header.Set(name, values[2+i])
	}
	attempts := 0
	err = retry(ctx, func() (final bool, err error) {
		attempts++
		if last, err = call(ctx, cmp.Or(h.Method, http.MethodGet), values[0], header, body); err != nil {
			return false, err
		}
		last.attempts = attempts
		return a.accept(h, last)
	})
	return last, err
}

func (a actor) accept(h scenario.HTTP, r *reply) (final bool, err error) {
	expected := r.ok()
	if h.Status != nil {
		expected = slices.Contains(h.Status, r.status)
	}
	if !expected {
		passing := r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests
		err = fmt.Errorf("the reply was %d %s", r.status, http.StatusText(r.status))
		if !r.ok() { // a success may carry credentials
			err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(r.body))
		}
		return !passing && h.Until == "", err
	}
	if h.Until == "" {
		return true, nil
	}
	scope := a.scope()
	scope.Vars["reply"] = r.value()
	holds, err := a.bed.scenario.Env.Holds(h.Until, scope)
	if err == nil && !holds {
		err = errors.New("until was false")
	}
	return false, err
}
