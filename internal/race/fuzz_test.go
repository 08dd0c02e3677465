package race

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/internal/platform/textfile"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// A replay file is refused by name, or gives faults that fit its scenario and come back the same when saved again.
func FuzzReplayFile(f *testing.F) {
	const (
		story = "programs: [{name: p, command: ./x}]\nrivals: [{name: r, before: {verb: update}, steps: [{kill: p}]}]"
		head  = `{"format": 1, "scenario": "s.yaml", `
		point = `"program": "p", "cluster": "main", "resource": "pods", "namespace": "a", "name": "b-*", "n": 2}`
	)
	for _, seed := range []string{
		head + `"faults": [{"kind": "rival", "rival": "r", "verb": "update", "subresource": "status", ` + point + `], "slow": true}`,
		head + `"faults": [{"kind": "hold", "verb": "watch", ` + point + `, {"kind": "touch", "verb": "patch", ` + point + `]}`,
		"\ufeff" + head + "\r\n" +
			`"faults": [], "violation": {"check": "always"}, "timeline": [{"actor": "p", "text": "t", "fault": true}]}`,
		head + `"faults": [null]}`, `null`,
	} {
		f.Add([]byte(seed))
	}
	dir := f.TempDir()
	kubetest.Must(f, os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(story), 0o600))
	f.Fuzz(func(t *testing.T, data []byte) {
		var named struct{ Scenario string }
		_ = json.NewDecoder(bytes.NewReader(textfile.Clean(data))).Decode(&named) // LoadReplays reports what is wrong
		if named.Scenario != "" && !filepath.IsLocal(named.Scenario) {
			return // the fuzzer opens no file outside its directory
		}
		path := filepath.Join(dir, "x.replay.json")
		kubetest.Must(t, os.WriteFile(path, data, 0o600))
		replays, err := LoadReplays([]string{path})
		if err != nil {
			if len(replays) > 0 || !strings.HasPrefix(err.Error(), path+": ") {
				t.Fatalf("got %v with the error %v", replays, err)
			}
			return
		}
		r := replays[0]
		for _, fault := range r.Faults {
			known := slices.Contains(Kinds, fault.Kind) && fault.Program == "p" && fault.Cluster == "main"
			lacksRival := fault.Kind == Rival && fault.Rival != "r"
			if !known || lacksRival || fault.N < 1 {
				t.Fatalf("accepted %s", fault)
			}
		}
		saved, err := (&session{scenario: r.Scenario, slow: r.Slow}).saveReplay(t.TempDir(), Result{Faults: r.Faults})
		kubetest.Must(t, err)
		again, err := LoadReplays([]string{saved})
		kubetest.Must(t, err)
		if !slices.Equal(again[0].Faults, r.Faults) || again[0].Slow != r.Slow {
			t.Fatalf("saved %+v, and read %+v", r, again[0])
		}
	})
}
