package client

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

func newClusterSuspendCommand(f *clientFlags) *cobra.Command {
	var bundle, length string
	cmd := f.idCommand(clusterPath, cobra.Command{
		Use: "suspend ID --bundle [NAMESPACE/]NAME --for DURATION", Short: "Leave one Bundle's drift on a cluster alone for a time",
		Long: `Have a cluster's agent leave one Bundle's drift alone, so that changes by hand stay during an incident.
When the time is over, or after 'fairlead cluster resume', it repairs them. Suspending again sets a new end.`,
		Example: "  fairlead cluster suspend c-edge-1 --bundle shop/frontend --for 2h",
	}, func(s session, id string) error {
		query := url.Values{"bundle": {qualifiedBundle(v1alpha1.HubNamespace, bundle)}, "for": {length}}
		var suspension restapi.Suspension
		if err := s.do(http.MethodPost, clusterPath.of(id)+"/suspend?"+query.Encode(), nil, &suspension); err != nil {
			return err
		}
		return s.out.Print(suspension, func() {
			s.tellSuspension(id, suspension)
			s.out.Line("The agent has heard of it once 'fairlead cluster get %s' says of that delivery that repairs are suspended.", id)
		})
	})
	cmd.Flags().StringVar(&bundle, "bundle", "", "the Bundle, as [NAMESPACE/]NAME (required)")
	cmd.Flags().StringVar(&length, "for", "", "how long from now, as in 30m or 2h; at most 168h (required)")
	_ = cmd.MarkFlagRequired("bundle")
	_ = cmd.MarkFlagRequired("for")
	return cmd
}

func (s session) tellSuspension(id string, suspension restapi.Suspension) {
	s.out.Line("Repairs of %s on %s are suspended until %s.", suspension.Bundle, id, suspension.Until.Format(time.RFC3339))
}

func newClusterResumeCommand(f *clientFlags) *cobra.Command {
	var bundle string
	cmd := f.idCommand(clusterPath, cobra.Command{
		Use: "resume ID", Short: "End a cluster's suspensions, so that its drift is repaired",
		Example: "  fairlead cluster resume c-edge-1\n  fairlead cluster resume c-edge-1 --bundle shop/frontend",
	}, func(s session, id string) error {
		path := clusterPath.of(id) + "/resume"
		switch {
		case bundle != "":
			path += "?bundle=" + url.QueryEscape(qualifiedBundle(v1alpha1.HubNamespace, bundle))
		case s.cmd.Flags().Changed("bundle"): // as from an unset shell variable
			return errors.New("--bundle is empty: name a Bundle, or leave the flag out to resume all")
		}
		var ended []restapi.Suspension
		if err := s.do(http.MethodPost, path, nil, &ended); err != nil {
			return err
		}
		return s.out.Print(ended, func() {
			switch {
			case len(ended) > 0:
			case bundle == "":
				s.out.Line("Nothing was resumed: %s has no suspension.", id)
			default:
				s.out.Line("Nothing was resumed: %s has no suspension of %s.", id, qualifiedBundle(v1alpha1.HubNamespace, bundle))
			}
			for _, suspension := range ended {
				s.out.Line("Resumed the repairs of %s on %s.", suspension.Bundle, id)
			}
		})
	})
	cmd.Flags().StringVar(&bundle, "bundle", "", "resume only this Bundle, as [NAMESPACE/]NAME")
	return cmd
}
