// Package webhook calls one hook over HTTP. Each call is bounded in time and in size, uses credentials that follow
// their Secrets, and fails with an error that holds neither a credential nor any of the answer's body.
//
// Call encodes a request, takes the current credentials from the connection, posts, and returns the body, or the
// cached one if the hook answers that its ETag still applies. Package protocol parses that body.
package webhook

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
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
)

const (
	defaultTimeout = 10 * time.Second
	maxRetryAfter  = time.Hour
)

// Config describes one hook of one controller.
type Config struct {
	// Name is sync, finalize or customize.
	Name                           string
	ControllerKind, ControllerName string
	Hook                           *mc.Hook
	Endpoints                      []mc.EndpointConfig
	// Secrets reads Secrets and ConfigMaps.
	Secrets client.Reader
	Metrics *Metrics
}

// Hook is safe for concurrent use.
type Hook struct {
	Name    string
	Version mc.HookVersion
	// Strict says whether unknown keys in an answer are errors.
	Strict bool

	url        string
	timeout    time.Duration
	etag       mc.Etag
	connection *connection
}

// New checks a hook's settings and reads its credentials.
func New(ctx context.Context, cfg Config) (*Hook, error) {
	spec := cfg.Hook.Webhook
	if spec == nil {
		return nil, fmt.Errorf("hooks.%s needs a webhook", cfg.Name)
	}
	address, err := addressOf(spec)
	if err != nil {
		return nil, fmt.Errorf("hooks.%s.webhook %w", cfg.Name, err)
	}
	h := &Hook{
		Name: cfg.Name, Version: cmp.Or(cfg.Hook.Version, mc.HookV1), url: address.String(), timeout: defaultTimeout, etag: spec.Etag,
	}
	strictByDefault := spec.ResponseUnMarshallMode == "" && h.Version == mc.HookV2
	h.Strict = spec.ResponseUnMarshallMode == "strict" || strictByDefault
	if spec.Timeout != nil && spec.Timeout.Duration > 0 {
		h.timeout = spec.Timeout.Duration
	}
	// A URL can carry a credential in either of these.
	public := *address
	public.User, public.RawQuery = nil, ""
	h.connection = &connection{
		settings: settingsFor(spec, address, cfg.Endpoints), secrets: cfg.Secrets,
		instrument: cfg.Metrics.instrument(cfg, public.String()),
	}
	if _, err := h.connection.current(ctx); err != nil {
		return nil, fmt.Errorf("hooks.%s.webhook: %w", cfg.Name, err)
	}
	return h, nil
}

func addressOf(spec *mc.Webhook) (*url.URL, error) {
	raw := spec.URL
	if raw == "" {
		s := spec.Service
		if s == nil || spec.Path == nil {
			return nil, errors.New("needs a url, or a service and a path")
		}
		raw = fmt.Sprintf("%s://%s.%s:%d%s", cmp.Or(s.Protocol, "http"), s.Name, s.Namespace, cmp.Or(s.Port, 80), *spec.Path)
	}
	address, err := url.Parse(raw)
	if err != nil || address.Host == "" || !slices.Contains([]string{"http", "https"}, address.Scheme) {
		return nil, errors.New("has no valid address: write http[s]://HOST[:PORT]/PATH, and begin a service's path with /")
	}
	return address, nil
}

// Close drops idle connections.
func (h *Hook) Close() { h.connection.close() }

// Busy is the error for a 429.
type Busy struct {
	// RetryAfter is zero if the hook named no usable delay.
	RetryAfter time.Duration
}

func (Busy) Error() string { return "it answered 429 Too Many Requests" }

// Cached is the last answer that came with an ETag, for one parent. The zero value contains none.
type Cached struct {
	etag string
	body []byte
	at   time.Time
}

// Call posts a request and returns the answer's body.
func (h *Hook) Call(ctx context.Context, request any, cached *Cached) ([]byte, error) {
	payload, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	session, err := h.connection.current(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	body, err := h.exchange(ctx, session, payload, cached)
	var failed *url.Error
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("no complete answer within %s: make the hook faster, or raise its timeout", h.timeout)
	case errors.As(err, &failed):
		return nil, failed.Err // without the URL
	}
	return body, err
}

func (h *Hook) exchange(ctx context.Context, session *session, payload []byte, cached *Cached) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if session.credentials.authorization != "" {
		req.Header.Set("Authorization", session.credentials.authorization)
	}
	if ttl := time.Duration(h.etag.CacheTimeoutSeconds) * time.Second; ttl > 0 && time.Since(cached.at) > ttl {
		*cached = Cached{}
	}
	if cached.etag != "" {
		req.Header.Set("If-None-Match", cached.etag)
	}
	resp, err := session.client.Do(req)
	if err != nil {
		h.connection.distrust()
		return nil, err
	}
	defer resp.Body.Close()
	code := resp.StatusCode
	unchanged := code == http.StatusNotModified || code == http.StatusPreconditionFailed
	switch {
	case code == http.StatusTooManyRequests:
		return nil, Busy{retryAfter(resp.Header.Get("Retry-After"), time.Now())}
	case unchanged && cached.etag != "":
		return cached.body, nil
	case code != http.StatusOK:
		if code == http.StatusUnauthorized || code == http.StatusForbidden {
			h.connection.distrust()
		}
		return nil, fmt.Errorf("it answered %d %s, and only 200 is success: see the hook's own log", code, http.StatusText(code))
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, protocol.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	if len(body) > protocol.MaxBytes {
		return nil, fmt.Errorf("the answer is larger than the limit of %d MiB", protocol.MaxBytes>>20)
	}
	*cached = Cached{}
	if etag := resp.Header.Get("ETag"); h.etag.Enabled && etag != "" {
		*cached = Cached{etag, body, time.Now()}
	}
	return body, nil
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := time.Parse(time.RFC1123, header); err == nil && at.After(now) {
		return (min(at.Sub(now), maxRetryAfter) + time.Second - 1).Truncate(time.Second)
	}
	return 0
}
