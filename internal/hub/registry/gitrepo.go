package registry

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// deployKeyForm is one key on one line, since hooks pass it on to git hosts. Steward ends the line.
var deployKeyForm = regexp.MustCompile(`^[\w@.-]+ [A-Za-z0-9+/=]+\r?\n?$`)

// checkRepo checks what differs from the stored repository, and returns the type to store.
func checkRepo(given, stored restapi.GitRepo) (v1alpha1.GitRepoType, error) {
	if given.DeployKey != stored.DeployKey && given.DeployKey != "" && !deployKeyForm.MatchString(given.DeployKey) {
		return "", httperr.Refuse(http.StatusBadRequest,
			"gitRepo.deployKey is not of the form 'TYPE BASE64': give one key, and leave out its comment")
	}
	unchanged := given.URL == stored.URL && given.Type == stored.Type
	absent := given.Type == "" && given.URL == ""
	if unchanged || absent || given.Type == string(v1alpha1.GitRepoUnmanaged) {
		return v1alpha1.GitRepoType(given.Type), nil
	}
	// The URL stays out of the message, since it may contain a password.
	if given.URL != "" && !hasHostAndGroup(given.URL) {
		return "", httperr.Refuse(http.StatusBadRequest,
			"gitRepo.url is not of the form ssh://git@HOST/GROUP/NAME.git: correct it, or set gitRepo.type to unmanaged")
	}
	return v1alpha1.GitRepoAuto, nil
}

func hasHostAndGroup(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && strings.Contains(strings.Trim(u.Path, "/"), "/")
}
