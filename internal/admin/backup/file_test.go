package backup

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const (
	secret      = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "b"}, "data": {"k": "aHVudGVyMg=="}}`
	theLedger   = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "fairlead-system", "name": "fairlead-ledger"}}`
	laterTenant = `{"apiVersion": "fairlead.io/v1alpha1", "kind": "Tenant", "metadata": {"name": "t"}, "spec": {"later": 1}}`
)

func file(objects ...string) string {
	return `{"kind": "FairleadBackup", "format": 1, "taken": "2026-01-01T00:00:00Z",` + "\n" + `"objects": [` + strings.Join(objects,
		",") + "]}"
}

func sample(t *testing.T) (*Backup, []byte) {
	b, err := Read(strings.NewReader(file(secret)), "sample")
	var packed bytes.Buffer
	if err != nil || b.Write(&packed) != nil || len(b.Objects) != 1 {
		t.Fatal(b, err)
	}
	return b, packed.Bytes()
}

func TestABadFileIsRefusedWithItsCauseAndWithoutItsData(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "is not a file that 'fairlead backup' wrote",
		secret:                                   "is not a file that 'fairlead backup' wrote",
		file(secret)[:150]:                       "is not valid JSON at byte 150",
		strings.Replace(file(), "T00", " 00", 1): `"taken" a time`,
		file("null"):                             "has no name",
		file("7"):                                "is damaged",
		file(secret, secret):                     "has Secret a/b twice",
		strings.Replace(file("7"), `"format": 1`, `"format": 2, "fairlead": "v9"`,
			1): `restore it with Fairlead "v9" or later`,
		file(strings.Replace(secret, "Secret", "Pod",
			1)): "does not restore the kind",
		file(strings.Replace(secret, "aHVudGVyMg==", "hunter2!",
			1)): "a field of the wrong type",
		file(theLedger):   "the ledger is never restored",
		file(laterTenant): `unknown field "spec.later"`,
	} {
		_, err := Read(strings.NewReader(text), "f")
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "aHVu") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestTheLimitCountsUnpackedBytes(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(file(secret) + strings.Repeat(" ", 1<<20)))
	_ = w.Close()
	if _, err := read(&packed, "f", 64<<10); !strings.Contains(fmt.Sprint(err), "larger than the limit") {
		t.Fatal(err)
	}
}

func TestAnUnpackedFileReadsTheSameAfterAnEditor(t *testing.T) {
	want, _ := sample(t)
	got, err := Read(strings.NewReader("\ufeff"+strings.ReplaceAll(file(secret), "\n", "\r\n")), "f")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestADamagedFileIsNeverMisread(t *testing.T) {
	want, packed := sample(t)
	rapid.Check(t, func(t *rapid.T) {
		damaged := bytes.Clone(packed)[:rapid.OneOf(rapid.Just(len(packed)), rapid.IntRange(1, len(packed))).Draw(t, "length")]
		damaged[rapid.IntRange(0, len(damaged)-1).Draw(t, "at")] ^= rapid.Byte().Draw(t, "flip")
		if got, err := Read(bytes.NewReader(damaged), "f"); err == nil && !cmp.Equal(want, got) {
			t.Fatalf("read %v", got)
		}
	})
}

func TestASaveIsPrivateAndAFailedOneKeepsTheEarlierFile(t *testing.T) {
	b, packed := sample(t)
	path := filepath.Join(t.TempDir(), "hub.json.gz")
	if err := b.Save(path); err != nil {
		t.Fatal(err)
	}
	b.Objects[0].Object["data"] = json.RawMessage("{")
	if b.Save(path) == nil {
		t.Fatal("saved what is no JSON")
	}
	saved, _ := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || len(files) != 1 || !bytes.Equal(saved, packed) {
		t.Fatal(info, err, files)
	}
}

// What Read accepts is what a restore writes, so it must survive another backup unchanged.
func FuzzRead(f *testing.F) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write([]byte(file(secret)))
	_ = zipper.Close()
	f.Add(packed.Bytes())
	tenant := strings.Replace(laterTenant, `"later": 1`, `"namespaces": ["a"]`, 1)
	for _, seed := range []string{file(), "\ufeff" + file(secret, tenant), file(theLedger), file(laterTenant), file("null"), secret} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := read(bytes.NewReader(data), "f", 1<<20)
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := first.Write(&written); err != nil {
			t.Fatal(err)
		}
		second, err := Read(&written, "f")
		if err != nil {
			t.Fatalf("what was read cannot be read again: %v", err)
		}
		before, _ := json.Marshal(first)
		if after, _ := json.Marshal(second); !bytes.Equal(before, after) {
			t.Fatalf("%s became %s", before, after)
		}
	})
}
