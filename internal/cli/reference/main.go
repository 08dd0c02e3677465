// Command reference writes the manual's pages on commands and CRDs from the code. 'make generate' runs it.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/fairlead-io/fairlead/api"
	"github.com/fairlead-io/fairlead/internal/cli"
)

const notice = "<!-- Written by 'make generate' from %s. Change that, and not this page. -->\n\n"

func main() {
	_ = os.Unsetenv("KUBERNETES_SERVICE_HOST") // some defaults differ in a pod
	crds, err := crdPage(api.CRDs)
	if err == nil {
		err = errors.Join(
			os.WriteFile("docs/reference/crds.md", []byte(crds), 0o644),
			os.WriteFile("docs/reference/cli.md", []byte(commandPage(cli.Root())), 0o644),
		)
	}
	if err != nil {
		log.Fatal(err)
	}
}

var markup = strings.NewReplacer("<", "&lt;", "*", `\*`, "$", `\$`)

// prose keeps plain text from being taken for Markdown.
func prose(text string) string { return markup.Replace(text) }

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func row(w io.Writer, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(w, "| %s ", strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`))
	}
	fmt.Fprintln(w, "|")
}

func table(w io.Writer, headings ...string) {
	fmt.Fprintln(w)
	row(w, headings...)
	fmt.Fprintln(w, strings.Repeat("|---", len(headings))+"|")
}
