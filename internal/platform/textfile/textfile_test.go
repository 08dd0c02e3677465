package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

func TestEveryWayOfSavingReadsAlike(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a-zé世🙂:# \n]*`).Draw(t, "text")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		saved, err := rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().String(strings.ReplaceAll(text, "\n", lineEnd))
		if got := string(textfile.Clean([]byte(saved))); err != nil || got != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestTheLimitIsExact(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("1234"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := textfile.Read(path, 4); err != nil {
		t.Error(err)
	}
	if _, err := textfile.Read(path, 3); err == nil {
		t.Error("a file over the limit was read")
	}
}
