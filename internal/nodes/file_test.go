package nodes

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

func parse(text string) ([]v1alpha1.ExpectedNode, error) {
	return ParseFile(textfile.Clean([]byte(text)))
}

func TestFilesAsPeopleKeepThem(t *testing.T) {
	want := expecting("node-1=10.0.0.1,fd00::1", "node-2").Spec.Expected
	for _, text := range []string{
		"node-1=10.0.0.1,fd00::1\nnode-2",
		"\ufeff# rack 4\r\n\r\nNODE-1 = 10.0.0.1, FD00::1 # new\r\n  node-2\u00a0\r\nnode-2\r\n\x1a",
		"Nodes\nnode-1=10.0.0.1,fd00::1\nnode-2",
		"node-1\t10.0.0.1 fd00::1\rnode-2\r",
		"node-1,10.0.0.1,fd00::1\nnode-2,,\n",
		"name,addresses\nnode-1,\"10.0.0.1,fd00::1\"\nnode-2\n",
		"sep=;\nRack;Host name;IPv4;IPv6;BMC IP;\n4;node-1;10.0.0.1;fd00::1;192.0.2.1;\n;;;;;\n4;node-2;;-;;\n",
		"Nodes,,\nAs of Monday,,\n,,\n\"Name\",\"IP Address\",\"Notes\"\nnode-1, 10.0.0.1 fd00::1,\"two\nlines\"\n# later\nnode-2,,\n",
		"name,ip,DNS 1\nnode-1,10.0.0.1 fd00::1,10.0.0.53\nnode-2,,\n",
		"name\tnode\tip\nFirst\tnode-1\t10.0.0.1;fd00::1\nSecond\tnode-2\t\n",
	} {
		got, err := parse(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		equal(t, got, want)
	}
	for text, want := range map[string][]string{"name\na\nb": {"a", "b"}, "a\nnode\nb": {"a", "node", "b"}} {
		got, err := parse(text)
		must(t, err)
		equal(t, got, expecting(want...).Spec.Expected)
	}
}

func TestWhatIsAmbiguousIsRefusedWithItsLine(t *testing.T) {
	var many strings.Builder
	for i := range MaxNodes + 1 {
		fmt.Fprintln(&many, "n"+fmt.Sprint(i))
	}
	for text, want := range map[string]string{
		"# none\n":                               "names no node",
		"name,ip\n":                              "names no node",
		"a\nb c":                                 `line 2: "c" is not an IP address`,
		"10.0.0.1 a":                             "put the node's name first",
		"a=":                                     "no address after the equals sign",
		"a=10.0.0.1/24":                          "no port or prefix length",
		"a=10.0.0.01":                            "neither an IP address nor a DNS name",
		"name,dns\na,10.0.0.53":                  `column "dns", which is not read`,
		"c2,10.0.1.2,registry":                   `"registry" is not an IP address`,
		"c2=10.0.1.2,registry":                   `"registry" has no domain`,
		"name,ip\nc2,dhcp":                       `"dhcp" has no domain`,
		"c2=10.0.1.2 c3":                         "may be another node",
		"c2=10.0.1.2 c3.lan":                     "may be another node",
		"a\nb\nname,ip\nc,10.0.0.1":              `line 1: "a" may be a node`,
		"nodes\na=10.0.0.1\nname,ip\nc,10.0.0.2": `line 2: "a=10.0.0.1" may be a node`,
		"a_b":                                    "not a node name",
		"a=10.0.0.1\na=10.0.0.2":                 "listed twice",
		"a=10.0.0.1\na":                          "listed twice",
		"name,ip\n\na,10.0.0.1,10.0.0.2":         "line 3: the row has more cells",
		"name,ip\n,10.0.0.1":                     `line 2: column "name" is empty`,
		"name,mgmt\na,10.0.0.1":                  `column "mgmt", which is not read`,
		"name,ip\na,\"10.0.0.1\nb,10.0.0.2":      "save the file as CSV again",
		"name,ip\na,10.0.0.1\nTotal,":            "row of totals",
		"server,ip\na,10.0.0.1":                  "add a header with the columns name and addresses",
		many.String():                            "limit of 5000",
	} {
		_, err := parse(text)
		must(t, contains(fmt.Sprint(err), want))
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []v1alpha1.ExpectedNode
		for _, name := range rapid.SliceOfNDistinct(rapid.StringMatching(`[a-z]{1,6}-[0-9]{1,3}(\.lan)?`), 1, 6, rapid.ID).Draw(t,
			"names") {
			want = append(want, v1alpha1.ExpectedNode{
				Name: name, Addresses: someOf(slices.Concat(someIPs, someNames), 0).Draw(t, "addresses"),
			})
		}
		between := rapid.SampledFrom([]string{",", " ", ", ", ";"}).Draw(t, "between")
		spelled := func(node v1alpha1.ExpectedNode) (all []string) {
			for _, a := range node.Addresses {
				if !strings.ContainsAny(a, ".:") {
					a += "."
				}
				all = append(all, a)
			}
			return all
		}
		var text strings.Builder
		text.WriteString(rapid.SampledFrom([]string{"", "\ufeff", "# nodes\n\n"}).Draw(t, "start"))
		if rapid.Bool().Draw(t, "csv") {
			w := csv.NewWriter(&text)
			w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "comma"), rapid.Bool().Draw(t, "crlf")
			rows := [][]string{{"Node", "Notes", "Addresses"}}
			for _, node := range want {
				rows = append(rows, []string{
					node.Name, rapid.StringMatching(`[a-z ,;"#\n]{0,8}`).Draw(t, "note"), strings.Join(spelled(node), between),
				})
			}
			equal(t, w.WriteAll(rows), nil)
		} else {
			for _, node := range want {
				fmt.Fprintln(&text,
					strings.TrimSuffix(node.Name+"="+strings.Join(spelled(node), cmp.Or(strings.TrimSpace(between), " ,")), "="))
			}
		}
		got, err := parse(text.String())
		equal(t, fmt.Sprint(err), "<nil>")
		equal(t, got, want)
	})
}

func TestAnyTextGivesAValidPolicyOrAPlainError(t *testing.T) {
	piece := rapid.OneOf(rapid.SampledFrom([]string{"name", "ip", "a", "10.0.0.1", ",", ";", "\t", "\n", "\r", "\"", "=", "#", " ", "."}),
		rapid.StringN(0, 3, -1))
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			listed, err := parse(strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), ""))
			if err == nil {
				_, err = NewPolicy(link.NodePolicy{Spec: v1alpha1.NodePolicy{Expected: listed}})
				equal(t, fmt.Sprint(err), "<nil>")
			} else if !printable(err.Error()) {
				t.Fatalf("%q is not plain text", err)
			}
		}
	})
}
