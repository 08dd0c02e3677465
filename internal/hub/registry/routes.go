package registry

import (
	"net/http"

	"github.com/fairlead-io/fairlead/internal/platform/serve"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// routes joins the generated router to the handlers. If-Match is read where an object is changed, for every route alike.
type routes struct{ *Registry }

func (r routes) ListTenants(w http.ResponseWriter, req *http.Request, params restapi.ListTenantsParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return listTenants(c, params) })
}

func (r routes) CreateTenant(w http.ResponseWriter, req *http.Request, params restapi.CreateTenantParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return tenants.post(c, params.IdempotencyKey) })
}

func (r routes) GetTenant(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, tenants.get))
}

func (r routes) PutTenant(w http.ResponseWriter, req *http.Request, id string, _ restapi.PutTenantParams) {
	r.authenticated(w, req, on(id, tenants.put))
}

func (r routes) PatchTenant(w http.ResponseWriter, req *http.Request, id string, _ restapi.PatchTenantParams) {
	r.authenticated(w, req, on(id, tenants.patch))
}

func (r routes) DeleteTenant(w http.ResponseWriter, req *http.Request, id string, _ restapi.DeleteTenantParams) {
	r.authenticated(w, req, on(id, deleteTenant))
}

func (r routes) ListTenantTokens(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, listTenantTokens))
}

func (r routes) CreateTenantToken(w http.ResponseWriter, req *http.Request, id string, params restapi.CreateTenantTokenParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return createTenantToken(c, id, params.TTL) })
}

func (r routes) DeleteTenantToken(w http.ResponseWriter, req *http.Request, id, tokenID string) {
	r.authenticated(w, req, func(c *call) (reply, error) { return deleteTenantToken(c, id, tokenID) })
}

func (r routes) ListClusters(w http.ResponseWriter, req *http.Request, params restapi.ListClustersParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return listClusters(c, params) })
}

func (r routes) CreateCluster(w http.ResponseWriter, req *http.Request, params restapi.CreateClusterParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return clusters.post(c, params.IdempotencyKey) })
}

func (r routes) GetCluster(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, getCluster))
}

func (r routes) PutCluster(w http.ResponseWriter, req *http.Request, id string, _ restapi.PutClusterParams) {
	r.authenticated(w, req, on(id, clusters.put))
}

func (r routes) PatchCluster(w http.ResponseWriter, req *http.Request, id string, _ restapi.PatchClusterParams) {
	r.authenticated(w, req, on(id, patchCluster))
}

func (r routes) DeleteCluster(w http.ResponseWriter, req *http.Request, id string, _ restapi.DeleteClusterParams) {
	r.authenticated(w, req, on(id, deleteCluster))
}

func (r routes) PostCompileMeta(w http.ResponseWriter, req *http.Request, id string, _ restapi.PostCompileMetaParams) {
	r.authenticated(w, req, on(id, postCompileMeta))
}

func (r routes) ReissueCluster(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, reissue))
}

func (r routes) RevokeCluster(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, revoke))
}

func (r routes) ReleaseCluster(w http.ResponseWriter, req *http.Request, id string, params restapi.ReleaseClusterParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return release(c, id, params.Bundle) })
}

func (r routes) ListClusterDeliveries(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, listDeliveries))
}

func (r routes) GetBundleStatus(w http.ResponseWriter, req *http.Request, namespace, name string, params restapi.GetBundleStatusParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return bundleStatus(c, namespace, name, params) })
}

func (r routes) ListImports(w http.ResponseWriter, req *http.Request) {
	r.authenticated(w, req, listImports)
}

func (r routes) ListInventory(w http.ResponseWriter, req *http.Request, params restapi.ListInventoryParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return listInventory(c, params) })
}

func (r routes) ReportInventory(w http.ResponseWriter, req *http.Request) {
	r.authenticated(w, req, reportInventory)
}

func (r routes) GetStewardDocument(w http.ResponseWriter, req *http.Request, params restapi.GetStewardDocumentParams) {
	r.open(w, req, on(params.Token, getStewardDocument))
}

func (r routes) GetInstallDocument(w http.ResponseWriter, req *http.Request, params restapi.GetInstallDocumentParams) {
	r.open(w, req, on(params.Token, getInstallDocument))
}

func (r routes) GetOpenAPI(w http.ResponseWriter, _ *http.Request) {
	serve.JSON(w, http.StatusOK, r.openAPI)
}

func on(id string, handle func(*call, string) (reply, error)) handler {
	return func(c *call) (reply, error) { return handle(c, id) }
}
