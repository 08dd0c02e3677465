// This command approves the pending certificate requests for one signer, and exits.
package main

import (
	"context"
	"log"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

func main() {
	c, err := client.New(config.GetConfigOrDie(), client.Options{})
	if err == nil {
		err = retry.OnError(retry.DefaultRetry, func(error) bool { return true }, func() error { return approve(context.Background(), c) })
	}
	if err != nil {
		log.Fatal(err)
	}
}

func approve(ctx context.Context, c client.Client) error {
	var requests certificatesv1.CertificateSigningRequestList
	if err := c.List(ctx, &requests); err != nil {
		return err
	}
	for _, request := range requests.Items {
		if request.Spec.SignerName != "example.com/printers" || len(request.Status.Conditions) > 0 {
			continue
		}
		// FIX: the patch names the resourceVersion that was checked. After a conflict the check runs again.
		patch := client.MergeFromWithOptions(request.DeepCopy(), client.MergeFromWithOptimisticLock{})
		request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
			{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue},
		}
		if err := c.SubResource("approval").Patch(ctx, &request, patch); err != nil {
			return err
		}
	}
	return nil
}
