package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/content/chunk"
	"github.com/fairlead-io/fairlead/internal/link"
)

// contentType carries the format's version.
const contentType = corev1.SecretType("fairlead.io/content.v1")

// Content is a render's output. Input names what it was rendered from.
type Content struct {
	Digest, Input string
	Data          []byte
}

// Contents are those of a record's running revision, and of the one that is in its pre-hooks. Each is nil if the record
// has none, or if someone removed a part of it.
type Contents struct{ Running, Next *Content }

func chunkPrefix(digest string) string { return fmt.Sprintf("-%.24s-", digest) }

func chunkMeta(source link.Source, digest string, n int) metav1.ObjectMeta {
	return storeMeta(source, "content", chunkPrefix(digest)+strconv.Itoa(n))
}

func (s *Store) loadContent(ctx context.Context, st *Delivery) (Contents, error) {
	var secrets corev1.SecretList
	own := client.MatchingLabels(storeMeta(st.source, "content", "").Labels)
	if err := s.kube.List(ctx, &secrets, client.InNamespace(link.AgentNamespace), own); err != nil {
		return Contents{}, fmt.Errorf("read the content of %s: %w", st.source, err)
	}
	compressed := map[string][]byte{}
	for _, secret := range secrets.Items {
		compressed[secret.Name] = secret.Data[chunk.Key]
		st.chunks[secret.Name] = &corev1.Secret{ObjectMeta: secret.ObjectMeta}
	}
	rec := st.Record
	if rec == nil {
		return Contents{}, nil
	}
	assemble := func(digest, input string) *Content {
		var stream bytes.Buffer
		for n := range len(compressed) {
			stream.Write(compressed[chunkMeta(st.source, digest, n).Name])
		}
		if data := chunk.Unpack(stream.Bytes(), link.MaxContentBytes); link.Digest(data) == digest {
			return &Content{Digest: digest, Input: input, Data: data}
		}
		s.log.Error("stored content is incomplete; drift is not repaired until the hub sends it again", "source", st.source)
		return nil
	}
	var found Contents
	if rec.Digest != "" {
		found.Running = assemble(rec.Digest, cmp.Or(rec.Input, rec.Digest))
	}
	if next := rec.Next(); next != nil {
		found.Next = assemble(next.Digest, next.Input)
	}
	return found, nil
}

func (s *Store) saveContent(ctx context.Context, st *Delivery, c *Content) error {
	for n, part := range chunk.Split(c.Data) {
		if meta := chunkMeta(st.source, c.Digest, n); st.chunks[meta.Name] == nil {
			secret, err := chunk.Save(ctx, s.kube, meta, contentType, part)
			if err != nil {
				return err
			}
			st.chunks[meta.Name] = secret
		}
	}
	return nil
}

// Sweep deletes a delivery's content, but for that of the given digests.
func (s *Store) Sweep(ctx context.Context, st *Delivery, keep ...string) error {
	for name, secret := range st.chunks {
		if slices.ContainsFunc(keep, func(digest string) bool { return strings.Contains(name, chunkPrefix(digest)) }) {
			continue
		}
		if err := s.kube.Delete(ctx, secret); err != nil {
			return fmt.Errorf("delete old content: %w", err)
		}
		delete(st.chunks, name)
	}
	return nil
}
