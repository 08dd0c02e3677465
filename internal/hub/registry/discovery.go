package registry

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/munnerz/goautoneg"

	"github.com/fairlead-io/fairlead/internal/platform/serve"
	"github.com/fairlead-io/fairlead/internal/platform/version"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// instanceFact tells Commodore's inventory which registry a cluster is in.
const instanceFact = "lieutenant-instance"

// Syn holds the settings for Project Syn's clients. The zero value is a hub that has none.
type Syn struct {
	// OIDC and Vault are passed on to clients. The hub contacts neither.
	OIDC  restapi.OIDC
	Vault restapi.Vault
	// Instance is each new cluster's fact lieutenant-instance. If it is empty, only InstallSteward writes that fact.
	Instance string
	// InstallSteward makes install URLs point to Steward's document.
	InstallSteward bool
	StewardImage   string
	// ProtectClusters gives new clusters deletion protection.
	ProtectClusters bool
}

// Check refuses settings that clients could not use.
func (s Syn) Check() error {
	switch {
	case (s.OIDC.DiscoveryURL == "") != (s.OIDC.ClientID == ""):
		return errors.New("--oidc-discovery-url and --oidc-client-id go together: give both")
	case s.Vault.Addr == "" && s.Vault.LoginMethod != "":
		return errors.New("--vault-login-method needs --vault-addr")
	}
	for flag, address := range map[string]string{"--oidc-discovery-url": s.OIDC.DiscoveryURL, "--vault-addr": s.Vault.Addr} {
		if u, err := url.Parse(address); address != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https") {
			return fmt.Errorf("%s is not of the form https://HOST[/PATH]; it is shown to everyone, so it cannot hold a password", flag)
		}
	}
	return nil
}

func (r routes) Discover(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Vary", "Accept")
	if prefersHTML(req.Header.Get("Accept")) {
		w.Header().Set("Location", "ui/") // relative, since a proxy may serve the hub under a path
		w.WriteHeader(http.StatusFound)
		return
	}
	serve.JSON(w, http.StatusOK, restapi.Discovery{APIVersion: version.String(), Oidc: r.Syn.OIDC, Vault: r.Syn.Vault})
}

func prefersHTML(accept string) bool {
	var html, json float64
	for _, clause := range goautoneg.ParseAccept(accept[:min(len(accept), 1024)]) {
		switch clause.Type + "/" + clause.SubType {
		case "text/html":
			html = max(html, clause.Q)
		case jsonType, "application/*", "*/*":
			json = max(json, clause.Q)
		}
	}
	return html > json
}
