package webhook

import (
	"net/url"
	"testing"
	"time"

	"pgregory.net/rapid"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
)

func TestAddresses(t *testing.T) {
	service := &mc.ServiceReference{Name: "hook", Namespace: "ns"}
	for want, spec := range map[string]mc.Webhook{
		"http://hook.ns:80/sync": {Service: service, Path: new("/sync")},
		"https://hook.ns:8443/sync": {
			Service: &mc.ServiceReference{Name: "hook", Namespace: "ns", Port: 8443, Protocol: "https"}, Path: new("/sync"),
		},
		"http://wins/": {URL: "http://wins/", Service: service, Path: new("/sync")},
		"":             {Service: service, Path: new("sync")},
	} {
		if got, err := addressOf(&spec); err == nil && got.String() != want || err != nil && want != "" {
			t.Errorf("got %v, %v; want %q", got, err, want)
		}
	}
}

func TestWhichEndpointApplies(t *testing.T) {
	named := func(name string) mc.Connection { return mc.Connection{CABundle: &mc.CABundle{Inline: name}} }
	endpoints := []mc.EndpointConfig{
		{Host: "A:443", Connection: named("first")}, {Host: "a", Connection: named("second")}, {Host: "b:8443", Connection: named("port")},
	}
	for address, want := range map[string]string{
		"https://a/x": "first", "http://a:80/x": "second", "https://b:8443": "port", "https://b": "",
	} {
		parsed, _ := url.Parse(address)
		if got := settingsFor(&mc.Webhook{}, parsed, endpoints).CABundle; got == nil && want != "" || got != nil && got.Inline != want {
			t.Errorf("%s: got %v, want %q", address, got, want)
		}
		if own := (mc.Connection{BasicAuth: &mc.BasicAuth{}}); settingsFor(&mc.Webhook{Connection: own}, parsed, endpoints) != own {
			t.Errorf("%s: a web hook's own settings were mixed with an endpoint's", address)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 5e8, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "7": 7 * time.Second, "999999999": time.Hour,
		"Tue, 01 Jan 2030 00:00:03 GMT": 3 * time.Second, "Mon, 01 Jan 2029 00:00:03 GMT": 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		header := rapid.OneOf(rapid.StringMatching(`-?\d{1,25}`), rapid.StringMatching(`Mon, 01 Jan \d{4} 00:00:00 GMT`),
			rapid.String()).Draw(t, "header")
		if got := retryAfter(header, now); got < 0 || got > maxRetryAfter {
			t.Fatalf("got %s", got)
		}
	})
}
