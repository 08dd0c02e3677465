// Package docs checks that the manual's links, and every mention of one of its pages, lead somewhere.
package docs

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	pageMention = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	const root = "../.."
	tracked, err := exec.CommandContext(t.Context(), "git", "-C", root, "ls-files", "-z").Output()
	if err != nil {
		t.Fatalf("listing the repository's files with git: %v", err)
	}
	files := strings.Split(strings.TrimSuffix(string(tracked), "\x00"), "\x00")
	if !slices.Contains(files, "README.md") {
		t.Fatalf("git lists no README.md among %d files", len(files))
	}
	for _, file := range files {
		for _, broken := range brokenLinks(t, os.DirFS(root), file) {
			t.Errorf("%s: %s leads nowhere", file, broken)
		}
	}
}

func TestTheArchitectureLinksEachPackageOnce(t *testing.T) {
	tree := os.DirFS("../..")
	page, err := fs.ReadFile(tree, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	err = fs.WalkDir(tree, "internal", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if dir == "internal/testing" || entry.Name() == "testdata" {
			return fs.SkipDir
		}
		sources, err := fs.Glob(tree, dir+"/*.go")
		if n := bytes.Count(page, []byte("(../"+dir+")")); len(sources) > 0 && n != 1 {
			t.Errorf("%s is linked %d times", dir, n)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	const dir = "docs" // apart from the rest, or this file would mention pages that do not exist
	tree := fstest.MapFS{
		dir + "/a.md": {Data: []byte("# The hub's `rights`\n## Twice\n## Twice\n```sh\n# comment\n[x](in-code.md)\n```\n" +
			"[x](#the-hubs-rights) [x](a.md#twice-1) [x](../main.go) [x](https://example.com/b.md) [x](b.md) [x](#comment)")},
		"main.go": {Data: []byte("// See " + dir + "/a.md and " + dir + "/b.md.")},
	}
	for file, want := range map[string][]string{dir + "/a.md": {"b.md", "#comment"}, "main.go": {dir + "/b.md"}} {
		if got := brokenLinks(t, tree, file); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}

// brokenLinks returns a Markdown file's relative links, or another text file's mentions of a page, that lead nowhere.
func brokenLinks(t *testing.T, tree fs.FS, file string) (broken []string) {
	text, err := fs.ReadFile(tree, file)
	if err != nil {
		t.Fatal(err)
	}
	if binary := bytes.ContainsRune(text, 0); binary {
		return nil
	}
	if path.Ext(file) != ".md" {
		mentions := pageMention.FindAllString(string(text), -1)
		return slices.DeleteFunc(mentions, func(mention string) bool { return exists(tree, mention) })
	}
	prose := inlineCode.ReplaceAllString(fencedCode.ReplaceAllString(string(text), ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		target := path.Join(path.Dir(file), match[1])
		if strings.HasPrefix(match[1], "#") {
			target = file + match[1]
		}
		if external := strings.Contains(match[1], ":"); !external && !exists(tree, target) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

// exists reports whether target, a path with an optional anchor, is in the tree.
func exists(tree fs.FS, target string) bool {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		_, err := fs.Stat(tree, file)
		return err == nil
	}
	page, err := fs.ReadFile(tree, file)
	return err == nil && slices.Contains(anchors(string(page)), anchor)
}

// anchors names a page's headings as GitHub does, which numbers those that repeat.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		repeats := seen[name]
		seen[name]++
		if repeats > 0 {
			name = fmt.Sprintf("%s-%d", name, repeats)
		}
		names = append(names, name)
	}
	return names
}
