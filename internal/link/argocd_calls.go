package link

import "context"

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
