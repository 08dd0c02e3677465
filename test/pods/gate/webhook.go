package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const certFile, keyFile = "/tls/tls.crt", "/tls/tls.key"

func serve(ctx context.Context, cluster kubernetes.Interface) error {
	chain, err := os.ReadFile(certFile)
	if err != nil {
		return err
	}
	go injectCA(ctx, cluster, chain)
	return http.ListenAndServeTLS(":8443", certFile, keyFile, http.HandlerFunc(admit))
}

// injectCA has the API server trust this web hook, once its configuration exists. Many operators do the same.
func injectCA(ctx context.Context, cluster kubernetes.Interface, chain []byte) {
	encoded, _ := json.Marshal(chain) // bytes
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": %s}]`, encoded)
	configurations := cluster.AdmissionregistrationV1().MutatingWebhookConfigurations()
	for range time.Tick(200 * time.Millisecond) {
		_, err := configurations.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
		if err == nil {
			return
		}
		log.Print(err)
	}
}

// admit refuses a new Parcel that is too heavy. It stamps any other, so that one which slipped past can be told apart.
func admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var parcel struct{ Spec struct{ Weight int } }
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &parcel) != nil {
		http.Error(w, "not the review of a Parcel", http.StatusBadRequest)
		return
	}
	limit, _ := strconv.Atoi(os.Getenv("MAX_WEIGHT")) // the chart prints a number
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: parcel.Spec.Weight <= limit}
	if response.Allowed {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch = fmt.Appendf(nil, `[{"op": "add", "path": "/spec/admittedBy", "value": %q}]`, os.Getenv("VERSION"))
	} else {
		response.Result = &metav1.Status{Message: fmt.Sprintf("a parcel may weigh %d at most", limit)}
	}
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}) // the caller has gone
}
