package client

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

func newTenantTokenCommand(f *clientFlags) *cobra.Command {
	var ttl time.Duration
	cmd := f.idCommand(tenantPath, cobra.Command{
		Use: "token ID", Short: "Print a new token that manages a tenant's clusters",
		Long: `Print a new token that lists, creates and manages a tenant's clusters, and sees no others. It works with the hub
alone, not with Kubernetes, and is not shown again.`,
		Example: "  token=$(fairlead tenant token t-lab --ttl 720h)\n  FAIRLEAD_TOKEN=$token fairlead cluster list",
	}, func(s session, id string) error {
		var token restapi.TenantToken
		if err := s.do(http.MethodPost, tenantPath.of(id)+"/tokens?ttl="+url.QueryEscape(ttl.String()), nil, &token); err != nil {
			return err
		}
		return s.out.Print(token, func() {
			s.out.Line("%s", token.Token)
			console.Printer{Out: s.cmd.ErrOrStderr()}.Line("It works until %s, or until 'fairlead tenant revoke %s %s'.",
				token.Expires.Format(time.RFC3339), id, token.ID)
		})
	})
	cmd.Flags().DurationVar(&ttl, "ttl", 90*24*time.Hour, "how long the token works")
	return cmd
}

func listTenantTokens(s session, id string) error {
	var tokens []restapi.TenantToken
	if err := s.get(tenantPath.of(id)+"/tokens", &tokens); err != nil {
		return err
	}
	return s.out.Print(tokens, func() {
		rows := [][]string{{"TOKEN ID", "EXPIRES"}}
		for _, t := range tokens {
			rows = append(rows, []string{t.ID, t.Expires.Format(time.RFC3339)})
		}
		s.out.Table(rows)
	})
}

func newTenantRevokeCommand(f *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID TOKEN_ID", Short: "End one of a tenant's tokens", Example: "  fairlead tenant revoke t-lab mfrggzdfmz",
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "" || args[1] == "" {
				return fmt.Errorf("this command takes a tenant and one of the ids that 'fairlead tenant tokens' lists: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: f.run(func(s session, args []string) error {
			if err := s.do(http.MethodDelete, tenantPath.of(args[0])+"/tokens/"+url.PathEscape(args[1]), nil, nil); err != nil {
				return err
			}
			return s.out.Print(map[string]string{"revoked": args[1]}, func() { s.out.Line("Revoked token %s of %s.", args[1], args[0]) })
		}),
	}
}
