package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/fairlead-io/fairlead/internal/link"
)

func FuzzRecord(f *testing.F) {
	const source = "Bundle/shop/web"
	const begin = `{"source":"` + source + `",`
	f.Add([]byte(begin + `"format":1,"uid":"u","epoch":"e","digest":"d","policy":{"alsoDelete":["Namespace"]},"ground":{},` +
		`"heldAt":{"epoch":"e","uid":"u","generation":3},"suspendedUntil":"2026-01-02T03:04:05+01:00","inventory":[` +
		`{"apiVersion":"batch/v1","kind":"Job","namespace":"shop","name":"b","ran":{"manifest":"m"}},` +
		`{"apiVersion":"v1","kind":"Secret"}]}`))
	f.Add([]byte(begin + `"format":2,"orphan":true,"release":{"next":{"release":{"name":"web"},"number":2,"input":"i","phase":"PreHooks",` +
		`"begun":"2026-01-02T03:04:05Z","hooks":{"id":"r","next":1,"failure":"no"}}}}`))
	f.Add([]byte(begin + `"inventory":[null]}`))
	f.Add([]byte(begin + `"suspendedUntil":"2026-01-02T03:04:05+24:00"}`))
	f.Add([]byte(`{"source":"Bundle/shop/other"}`))
	f.Add([]byte(`{"format":3,"inventory":"of another shape"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		rec, err := decodeRecord(data, source)
		if rec == nil {
			// A record that is ignored on loading must not come back by way of Restore.
			if NewDelivery(source).Restore(&Delivery{saved: data}) {
				t.Fatal("it was refused, and is restored")
			}
			return
		}
		if err != nil || rec.Source != source || rec.Format > recordFormat || slices.Contains(rec.Inventory, nil) {
			t.Fatalf("accepted %+v, with error %v", rec, err)
		}
		written, err := rec.encode()
		if err != nil {
			t.Fatalf("it reads, and cannot be written: %v", err)
		}
		again, err := decodeRecord(written, source)
		if again == nil {
			t.Fatalf("%s does not read: %v", written, err)
		}
		// Otherwise each restart would write it again.
		if rewritten, _ := again.encode(); !bytes.Equal(rewritten, written) || again.LatestInput() != rec.LatestInput() {
			t.Fatalf("%s came back as %s", written, rewritten)
		}
	})
}

func FuzzPast(f *testing.F) {
	seed, _ := json.Marshal(Past{
		Format: pastFormat, Epoch: "e", ClusterUID: "u", HadRecords: true,
		Timeline: link.Timeline{Position: link.Position{Term: "b", Counter: 4}, History: []link.Position{{Term: "a", Counter: 9}}},
	})
	f.Add(seed)
	f.Add(seed[:len(seed)/2])
	f.Add([]byte(`{"format":1,"epoch":"e","timeline":7}`))
	f.Add([]byte(`{"format":2,"epoch":[]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := decodePast(data)
		damaged := json.Unmarshal(data, &Past{}) != nil
		if refused := errors.Is(err, ErrNewerFormat); refused || damaged {
			if p.Epoch != "" || p.ClusterUID != "" || p.HadRecords {
				t.Fatalf("a part of it was kept: %+v", p)
			}
		}
		written, _ := json.Marshal(p)
		if again, err := decodePast(written); err != nil || link.Fingerprint(again) != link.Fingerprint(p) {
			t.Fatalf("%s came back as %+v, %v", written, again, err)
		}
		// Whatever was stored, a Cluster that was registered anew starts a new epoch, so that its deliveries are held.
		next, err := p.Next(&link.Index{ClusterUID: p.ClusterUID + "-new", Timeline: p.Timeline})
		if err == nil && next.Epoch == p.Epoch {
			t.Fatalf("%s keeps its epoch for another Cluster", written)
		}
	})
}
