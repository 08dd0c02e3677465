package source

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/link"
)

// pack brings the variants up to date, by the download that the kind of source calls for.
func (b *builder) pack(ctx context.Context, helm render.Helm) error {
	spec := &b.bundle.Spec
	var credentials corev1.Secret
	if ref := spec.Remotes()[0].SecretRef; ref != nil {
		if err := b.read(ctx, "Secret", ref.Name, &credentials); err != nil {
			return err
		}
	}
	ctx, leave, err := b.slots.call(ctx, b.reach, sourceHost(spec))
	if err != nil {
		return err
	}
	defer leave()
	if fingerprint := link.Fingerprint(helm); b.helm != fingerprint {
		b.helm, b.variants = fingerprint, nil
		for _, name := range variantNames(spec) {
			b.variants = append(b.variants, variant{name: name})
		}
	}
	if spec.Git != nil {
		return b.packPaths(ctx, helm, credentials.Data)
	}
	for n := range b.variants {
		if err := b.packVersion(ctx, n, helm, credentials.Data); err != nil {
			return b.about(n, err)
		}
	}
	return nil
}

func sourceHost(spec *v1alpha1.BundleSpec) string {
	if spec.Git != nil {
		return fetch.Host(spec.Git.URL)
	}
	return fetch.Host(spec.Chart.Repository)
}

func (b *builder) packVersion(ctx context.Context, n int, helm render.Helm, secret map[string][]byte) error {
	src, known := *b.bundle.Spec.Chart, b.variants[n].origin
	src.Version = b.variants[n].name
	fetched, err := b.fetcher.Chart(ctx, src, secret, known)
	if err != nil || fetched.Origin == known {
		return err
	}
	packed, err := render.Pack(ctx, fetched.Files, helm, packOptions(&b.bundle.Spec, ""))
	if err == nil && packed.Content == nil {
		err = fmt.Errorf("the dependency %s is missing from charts/: run helm dependency build before helm package",
			packed.Dependencies[0].Name)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", fetched.Origin, err)
	}
	return b.keep(n, fetched.Origin, packed)
}

// packPaths packs every path from one commit.
func (b *builder) packPaths(ctx context.Context, helm render.Helm, secret map[string][]byte) error {
	git := *b.bundle.Spec.Git
	download := func(ctx context.Context, d render.Dependency, known string) (fetch.Result, error) {
		src := v1alpha1.ChartSource{Repository: d.Repository, Name: d.Name, Version: d.Version, SkipDigestCheck: git.SkipDigestCheck}
		return b.fetcher.Dependency(ctx, src, git.URL, secret, known)
	}
	// The last variant is packed last, so its origin holds for all.
	known := &b.variants[len(b.variants)-1].origin
	fetched, err := b.fetcher.Git(ctx, git, secret, *known)
	if err != nil {
		return err
	}
	if fetched.Origin == *known {
		moved, err := b.dependencies.followRanges(ctx, download)
		if moved {
			*known = ""
		}
		if err != nil || !moved {
			return err
		}
		if fetched, err = b.fetcher.Git(ctx, git, secret, ""); err != nil {
			return err
		}
	}
	// A failure leaves the origin unknown, since its cause may pass, as a time limit does.
	*known = ""
	b.dependencies.begin(ctx, download)
	for n, v := range b.variants {
		packed, err := b.dependencies.pack(ctx, download, fetched.Files, helm, packOptions(&b.bundle.Spec, v.name))
		if err == nil {
			err = b.keep(n, fetched.Origin, packed)
		}
		if err != nil {
			return b.about(n, fmt.Errorf("%s: %w", fetched.Origin, err))
		}
	}
	b.dependencies.end()
	return nil
}
