package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
)

const (
	// inputKey is an annotation on a record of ours that has its output. It names what that was rendered from. Labels
	// would not do, since Helm copies those to a revision of its own.
	inputKey = "fairlead.io/input.v1"
	// maxHistory is how many of our records are kept, as by Helm.
	maxHistory = 10

	recordType = corev1.SecretType("helm.sh/release.v1")
	recordKey  = "release"
)

// errTaken means that someone else has a record of that revision.
var errTaken = errors.New("someone else has made this revision")

// History is one release's records, in Helm's Secrets, as one owner sees them.
type History struct {
	Kube    *guard.Client
	Owner   string
	Release Name
}

// entry is a record's Secret without its data.
type entry struct {
	object *metav1.PartialObjectMetadata
	number int
	status common.Status
	// owner and input are empty on a record that Helm wrote.
	owner, input string
}

// list returns the newest first.
func (h History) list(ctx context.Context) ([]entry, error) {
	secrets := &metav1.PartialObjectMetadataList{}
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := h.Kube.List(ctx, secrets, client.InNamespace(h.Release.Namespace), client.MatchingLabels(h.labels())); err != nil {
		return nil, fmt.Errorf("list the records of release %s: %w", h.Release, err)
	}
	var entries []entry
	for _, secret := range secrets.Items {
		if number, err := strconv.Atoi(secret.Labels["version"]); err == nil && secret.Name == h.secretName(number) {
			secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
			entries = append(entries, entry{
				object: &secret, number: number, status: common.Status(secret.Labels["status"]),
				owner: secret.Annotations[v1alpha1.SourceKey], input: secret.Annotations[inputKey],
			})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(b.number, a.number) })
	return entries, nil
}

func (h History) labels() labels.Set { return labels.Set{"owner": "helm", "name": h.Release.Name} }

func (h History) secretName(number int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", h.Release.Name, number)
}

func (h History) secret(number int) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.Release.Namespace, Name: h.secretName(number)}, Type: recordType}
}

// corrupt is the error for a record that cannot be decoded.
type corrupt struct {
	secret string
	cause  error
}

func (e corrupt) Error() string {
	return fmt.Sprintf("Helm's release record in Secret %s is corrupt (%v): restore that Secret, or delete it", e.secret, e.cause)
}

func (h History) read(ctx context.Context, number int) (*record, *corev1.Secret, error) {
	secret := h.secret(number)
	if err := h.Kube.Refresh(ctx, secret); err != nil {
		return nil, nil, fmt.Errorf("read revision %d of release %s: %w", number, h.Release, err)
	}
	r, err := decodeRecord(secret.Data[recordKey])
	if err != nil {
		return nil, nil, corrupt{secret.Namespace + "/" + secret.Name, err}
	}
	return r, secret, nil
}

// put makes r the record of its revision, or returns errTaken. It is safe to repeat.
func (h History) put(ctx context.Context, r record, input string) error {
	return guard.Retry(ctx, func() error {
		secret := h.secret(r.Version)
		switch err := h.Kube.Refresh(ctx, secret); {
		case errors.Is(err, guard.ErrGone):
			secret = h.secret(r.Version)
		case err != nil:
			return err
		case secret.Annotations[v1alpha1.SourceKey] != h.Owner:
			return errTaken
		}
		secret.Annotations = labels.Merge(secret.Annotations, labels.Set{v1alpha1.SourceKey: h.Owner, inputKey: input})
		err := h.save(ctx, secret, r)
		if errors.Is(err, guard.ErrExists) {
			return guard.ErrStale
		}
		return err
	})
}

func (h History) save(ctx context.Context, secret *corev1.Secret, r record) error {
	value, hasOutput, err := r.encode()
	if err != nil {
		return err
	}
	if !hasOutput {
		delete(secret.Annotations, inputKey)
	}
	stamp := "modifiedAt"
	if secret.UID == "" {
		stamp = "createdAt"
	}
	secret.Labels = labels.Merge(labels.Merge(secret.Labels, h.labels()), labels.Set{
		"version": strconv.Itoa(r.Version), "status": r.Info.Status.String(), stamp: strconv.FormatInt(time.Now().Unix(), 10),
	})
	secret.Data = map[string][]byte{recordKey: value}
	return h.Kube.Save(ctx, secret)
}

// tidy brings the records before a revision up to date with it, and deletes the oldest of ours.
func (h History) tidy(ctx context.Context, latest int, deployed bool) error {
	entries, err := h.list(ctx)
	if err != nil {
		return err
	}
	for n, e := range entries {
		switch {
		case e.number >= latest:
		case e.status == common.StatusDeployed && deployed:
			err = h.restate(ctx, e.number, common.StatusSuperseded, "")
		case e.status.IsPending() && e.owner != "":
			err = h.restate(ctx, e.number, common.StatusFailed, fmt.Sprintf("Overtaken by revision %d", latest))
		case n >= maxHistory && e.owner == h.Owner && e.status != common.StatusDeployed:
			err = h.Kube.DeleteUnchanged(ctx, e.object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restate changes a record's status, and its description if one is given.
func (h History) restate(ctx context.Context, number int, status common.Status, description string) error {
	return guard.IgnoreGone(guard.Retry(ctx, func() error {
		r, secret, err := h.read(ctx, number)
		if err != nil {
			return err
		}
		r.Info.Status, r.Info.Description = status, cmp.Or(description, r.Info.Description)
		return h.save(ctx, secret, *r)
	}))
}

// purge deletes the owner's records. With all, those of its predecessors go too, as in helm uninstall.
func (h History) purge(ctx context.Context, all bool) error {
	entries, err := h.list(ctx)
	for _, e := range slices.Backward(entries) {
		if all || e.owner == h.Owner {
			err = errors.Join(err, h.Kube.Delete(ctx, e.object))
		}
	}
	return err
}

// disown makes the owner's records Helm's, and leaves none pending, which would lock Helm out.
func (h History) disown(ctx context.Context) error {
	entries, err := h.list(ctx)
	for _, e := range entries {
		if err == nil && e.owner == h.Owner && e.status.IsPending() {
			err = h.restate(ctx, e.number, common.StatusFailed, "Left unfinished by Fairlead")
		}
		if err == nil && e.owner == h.Owner {
			secret := h.secret(e.number)
			secret.UID = e.object.UID
			err = guard.IgnoreGone(h.Kube.Mutate(ctx, secret, func() error {
				delete(secret.Annotations, v1alpha1.SourceKey)
				delete(secret.Annotations, inputKey)
				return nil
			}))
		}
	}
	return err
}
