package link

import (
	"context"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// ArgoTerm is the hub's work on Argo CD's objects during one term of the ledger.
type ArgoTerm interface {
	// Run works until ctx ends.
	Run(ctx context.Context)
	// Offers is given every cluster that has spec.argocd, and returns an offer for each, by name.
	Offers(ctx context.Context, clusters []*v1alpha1.Cluster, tenants []*v1alpha1.Tenant) map[string]ArgoOffer
}

// ArgoOffer is what the hub has for one cluster at one moment, and bounds what that cluster's agent may read and write.
type ArgoOffer interface {
	Index() *ArgoIndex
	// Contents leaves out what the index does not name, and what exceeds a batch.
	Contents(digests []string) ArgoContents
	// Judge answers from live reads, given the live Cluster.
	Judge(ctx context.Context, cluster *v1alpha1.Cluster, question Confirmation) (Verdict, error)
	// Accept stores a report. It calls read only once it is this agent's turn.
	Accept(ctx context.Context, read func() (ArgoReport, error)) (ArgoReceipt, error)
}

// ArgoContents fetches content that the index names. The answer may be partial.
func (c *Client) ArgoContents(ctx context.Context, digests []string) (contents ArgoContents, err error) {
	err = c.call(ctx, ArgoContentPath, digests, &contents)
	return contents, err
}

// ArgoConfirm asks what became of the source of a copy.
func (c *Client) ArgoConfirm(ctx context.Context, question Confirmation) (verdict Verdict, err error) {
	err = c.call(ctx, ArgoConfirmPath, question, &verdict)
	return verdict, err
}

// ArgoReport has the hub store the state of some objects.
func (c *Client) ArgoReport(ctx context.Context, report ArgoReport) (receipt ArgoReceipt, err error) {
	err = c.call(ctx, ArgoReportPath, report, &receipt)
	return receipt, err
}
