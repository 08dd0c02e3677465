package release

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/content/chunk"
)

func TestARecordComesBackWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := record{Version: rapid.IntRange(1, 1000).Draw(t, "version"),
			Manifest: rapid.String().Draw(t, "manifest"), Info: &helmrelease.Info{}}
		value, _, err := want.encode()
		if got, decodeErr := decodeRecord(value); err != nil || decodeErr != nil || !cmp.Equal(*got, want) {
			t.Fatalf("got %+v, %v, %v", got, err, decodeErr)
		}
		value[rapid.IntRange(0, len(value)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "damage")
		if got, err := decodeRecord(value[:rapid.IntRange(0, len(value)).Draw(t, "length")]); err == nil && !cmp.Equal(*got, want) {
			t.Fatalf("a damaged record reads as %+v", got)
		}
	})
}

func TestARecordThatUnpacksToTooMuchIsRefused(t *testing.T) {
	bomb := base64.StdEncoding.AppendEncode(nil, bytes.Repeat(chunk.Pack(make([]byte, 1<<20)), 1000))
	if _, err := decodeRecord(bomb); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Fatalf("got %v", err)
	}
}

func TestATooLargeRecordLosesTheChartsFilesBeforeItsOutput(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	large := base64.StdEncoding.EncodeToString(noise)
	chart := json.RawMessage(`{"metadata":{"name":"web"},"files":"` + large + `"}`)
	for manifest, wantOutput := range map[string]bool{"small": true, large: false} {
		value, hasOutput, err := record{Version: 1, Info: &helmrelease.Info{}, Chart: chart, Manifest: manifest}.encode()
		if err != nil {
			t.Fatal(err)
		}
		got, err := decodeRecord(value)
		if err != nil || hasOutput != wantOutput || (got.Manifest != "") != wantOutput ||
			string(got.Chart) != `{"metadata":{"name":"web"}}` {
			t.Errorf("with %d bytes of output: got %v, %v", len(manifest), hasOutput, err)
		}
	}
}

// FuzzRecord gives decodeRecord both a Secret's value and, since few random bytes are gzip, what is inside one.
func FuzzRecord(f *testing.F) {
	pack := func(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, chunk.Pack(data)) }
	f.Add([]byte(`{"name":"web","namespace":"shop","version":2,"chart":{"metadata":{"name":"web"}},"config":{"replicas":2},` +
		`"info":{"first_deployed":"2026-01-02T03:04:05+01:00","deleted":"","status":"deployed","notes":"hi"},"manifest":"kind: Service",` +
		`"hooks":[{"name":"migrate","events":["pre-install"],"last_run":{"started_at":"2026-01-02T03:04:05Z","phase":"Succeeded"}}]}`))
	f.Add([]byte(`{"version":1,"info":{},"hooks":[null]}`))
	f.Add([]byte(`{"version":1,"info":{"deleted":"2026-01-02T03:04:05+24:00"}}`))
	f.Add([]byte(`{"version":0,"info":null}`))
	f.Add(pack([]byte(`{"version":1,"info":{}}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, value := range [][]byte{data, pack(data)} {
			r, err := decodeRecord(value)
			if err != nil {
				continue
			}
			if r.Version < 1 || slices.Contains(r.rendered().Hooks, nil) {
				t.Fatalf("accepted %+v", r)
			}
			written, _, err := r.encode()
			if err != nil {
				t.Fatalf("it reads, and cannot be written: %v", err)
			}
			again, err := decodeRecord(written)
			if err != nil {
				t.Fatalf("what was written does not read: %v", err)
			}
			if rewritten, _, _ := again.encode(); !bytes.Equal(rewritten, written) {
				t.Fatalf("%+v came back as %+v", r, again)
			}
		}
	})
}
