package fetch

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestHostRule(t *testing.T) {
	const allowed, local, unlisted = "<nil>", "link-local", "not among"
	for _, c := range []struct{ list, host, address, want string }{
		{"", "git.example.com", "192.0.2.1", allowed},
		{"", "git.example.com", "169.254.169.254", local},
		{"", "git.example.com", "::ffff:169.254.0.1", local},
		{"", "git.example.com", "fe80::1%eth0", local},
		{"", "git.example.com", "fd00:ec2::254", local},
		{"", "git.example.com", "64:ff9b::a9fe:a9fe", local},
		{"git.example.com", "git.example.com", "169.254.1.1", local},
		{"0.0.0.0/0", "git.example.com", "169.254.1.1", local},
		{"169.254.1.0/24", "git.example.com", "169.254.1.1", allowed},
		{"Git.example.com", "git.EXAMPLE.com.", "192.0.2.1", allowed},
		{"*.example.com", "a.b.example.com", "192.0.2.1", allowed},
		{"*.example.com", "example.com", "192.0.2.1", unlisted},
		{"*.example.com", "git.notexample.com", "", unlisted},
		{"git.example.com:443", "git.example.com", "192.0.2.1", allowed},
		{"git.example.com:22", "git.example.com", "192.0.2.1", unlisted},
		{"10.0.0.0/8", "git.example.com", "", allowed},
		{"10.0.0.0/8", "git.example.com", "10.1.2.3", allowed},
		{"10.0.0.0/8 other.example.com", "git.example.com", "192.0.2.1", unlisted},
		{"[2001:db8::1]:443", "2001:db8::1", "2001:db8::1", allowed},
	} {
		rule, err := Fetcher{strings.Fields(c.list)}.rule()
		address, _ := netip.ParseAddr(c.address)
		if got := fmt.Sprint(rule.permits(c.host, 443, address)); err != nil || !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
	for _, bad := range []string{"", "https://example.com", "example.com/org", "example.com:0", "example.com:x", "10.0.0.0/33", "a b", "a,b", "[a"} {
		if (Fetcher{[]string{bad}}).Check() == nil {
			t.Errorf("%q passed", bad)
		}
	}
}

func TestTheShortFormOfAnSSHURL(t *testing.T) {
	u, err := parseGitURL("deploy@git.example.com:team/repo.git")
	if err != nil || u.Scheme != "ssh" || u.User.Username() != "deploy" || u.Host != "git.example.com" || u.Path != "team/repo.git" {
		t.Errorf("got %#v, %v", u, err)
	}
}

func TestAPackIsRefusedForWhatItDeclares(t *testing.T) {
	pack := func(kind plumbing.ObjectType, size int, body []byte) []byte {
		out := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x01")
		out.Write(binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(size&15)}, uint64(size>>4)))
		if kind == plumbing.REFDeltaObject {
			out.Write(plumbing.ZeroHash[:])
		}
		w := zlib.NewWriter(out)
		_, _ = w.Write(body)
		w.Close()
		return out.Bytes()
	}
	delta := binary.AppendUvarint([]byte{1}, 1<<40)
	for name, data := range map[string][]byte{"blob": pack(plumbing.BlobObject, 1<<30, nil), "delta": pack(plumbing.REFDeltaObject, len(delta), delta)} {
		if _, err := unpackCommit(data, plumbing.ZeroHash); !errors.Is(err, errUnpacked) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if honest, lying := measure(pack(plumbing.BlobObject, 99, make([]byte, 99))), measure(pack(plumbing.BlobObject, 1, make([]byte, 99))); honest != nil || lying == nil {
		t.Errorf("got %v for an object of the declared size, and %v for a larger one", honest, lying)
	}
}

func TestTreesThatMultiplyAreRefused(t *testing.T) {
	c := checkout{store: memory.NewStorage(), files: map[string][]byte{}}
	var id plumbing.Hash
	for level := range 9 {
		var tree object.Tree
		for i := range min(level, 1) * 10 {
			tree.Entries = append(tree.Entries, object.TreeEntry{Name: fmt.Sprint(i), Mode: filemode.Dir, Hash: id})
		}
		encoded := c.store.NewEncodedObject()
		if err := tree.Encode(encoded); err != nil {
			t.Fatal(err)
		}
		id, _ = c.store.SetEncodedObject(encoded)
	}
	if err := c.tree("", id); !strings.Contains(fmt.Sprint(err), "limit of 100000 files") {
		t.Fatalf("got %v", err)
	}
}

func TestAnIndexReadsTheSameWholeCutOrAsJSON(t *testing.T) {
	names := rapid.SampledFrom([]string{"app", "app-2", "ap", "entries", "123", "true"})
	text := rapid.SampledFrom([]string{"1.0.0", "1.10", "app:\n\n  app:\n- x", "# app:", strings.Repeat("app: long ", 30)})
	entry := rapid.Custom(func(t *rapid.T) release {
		return release{Version: text.Draw(t, "version"), Digest: text.Draw(t, "digest"), URLs: rapid.SliceOfN(text, 1, 2).Draw(t, "urls")}
	})
	rapid.Check(t, func(t *rapid.T) {
		entries, name := rapid.MapOf(names, rapid.SliceOfN(entry, 1, 3)).Draw(t, "entries"), names.Draw(t, "name")
		index := map[string]any{"apiVersion": "v1", "entries": entries, "serverInfo": map[string]any{"app": 1}}
		asYAML, _ := yaml.Marshal(index)
		asJSON, _ := json.Marshal(index)
		for _, form := range [][]byte{asYAML, asJSON, cutIndex(asYAML, name), cutIndex(bytes.ReplaceAll(asYAML, []byte("\n"), []byte("\r\n")), name)} {
			if got, err := readIndex(bytes.NewReader(form), name); err != nil || !cmp.Equal(got, entries[name]) {
				t.Fatalf("%s: got %q, %v", form, got, err)
			}
		}
	})
}
