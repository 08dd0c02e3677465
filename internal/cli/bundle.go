package cli

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

func newBundleCommand() *cobra.Command {
	var f clientFlags
	var namespace string
	group := newGroup("bundle", "Follow Bundles, which are written with kubectl")
	f.add(group)
	status := &cobra.Command{
		Use:     "status [NAMESPACE/]NAME",
		Short:   "Show a Bundle's state on each cluster",
		Example: "  fairlead bundle status base\n  fairlead bundle status shop/frontend -o json",
		Args:    oneArgument, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: f.run(func(s session, args []string) error {
			status, err := s.bundleStatus(qualifiedBundle(namespace, args[0]))
			if err != nil {
				return err
			}
			return s.print(status, func() {
				s.line("Bundle %s/%s, generation %d: %s", status.Namespace, status.Name, status.Generation, status.Reason)
				s.line("%s", status.Message)
				s.deliveries("CLUSTER", status.Clusters, func(d restapi.Delivery) string { return d.Cluster })
			})
		}),
	}
	status.Flags().StringVarP(&namespace, "namespace", "n", v1alpha1.HubNamespace, "namespace of the Bundle on the hub")
	group.AddCommand(status)
	return group
}

func qualifiedBundle(defaultNamespace, name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return defaultNamespace + "/" + name
}

// bundleStatus joins all pages.
func (s session) bundleStatus(bundle string) (restapi.BundleStatus, error) {
	namespace, name, _ := strings.Cut(bundle, "/")
	path := fmt.Sprintf("/bundles/%s/%s?limit=1000&after=", url.PathEscape(namespace), url.PathEscape(name))
	clusters := []restapi.Delivery{}
	for after := ""; ; {
		var page restapi.BundleStatus
		err := s.get(path+url.QueryEscape(after), &page)
		clusters = append(clusters, page.Clusters...)
		if after = page.Next; err != nil || after == "" {
			page.Clusters = clusters
			return page, err
		}
	}
}

func (p printer) deliveries(heading string, deliveries []restapi.Delivery, name func(restapi.Delivery) string) {
	if len(deliveries) == 0 {
		return
	}
	rows := [][]string{{heading, "STATE", "OBJECTS", "MESSAGE"}}
	for _, d := range deliveries {
		rows = append(rows, []string{name(d), string(d.State), fmt.Sprintf("%d/%d", d.ReadyObjects, d.Objects), d.Message})
		for _, detail := range d.Details {
			if detail != d.Message {
				rows = append(rows, []string{" ", " ", " ", detail})
			}
		}
	}
	p.line("")
	p.table(rows)
}
