package agent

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

func chunkPrefix(digest string) string { return fmt.Sprintf("-%.24s-", digest) }

func chunkMeta(source link.Source, digest string, n int) metav1.ObjectMeta {
	return storeMeta(source, "content", chunkPrefix(digest)+strconv.Itoa(n))
}

func (s *store) loadContent(ctx context.Context, st *stored) (holding, error) {
	var secrets corev1.SecretList
	if err := s.kube.List(ctx, &secrets, client.InNamespace(link.AgentNamespace), client.MatchingLabels(storeMeta(st.source, "content", "").Labels)); err != nil {
		return holding{}, fmt.Errorf("read the content of %s: %w", st.source, err)
	}
	compressed := map[string][]byte{}
	for _, secret := range secrets.Items {
		compressed[secret.Name] = secret.Data[chunk.Key]
		st.chunks[secret.Name] = &corev1.Secret{ObjectMeta: secret.ObjectMeta}
	}
	rec := st.record
	if rec == nil {
		return holding{}, nil
	}
	assemble := func(digest, input string) *content {
		var stream bytes.Buffer
		for n := range len(compressed) {
			stream.Write(compressed[chunkMeta(st.source, digest, n).Name])
		}
		if data := chunk.Unpack(stream.Bytes(), link.MaxContentBytes); link.Digest(data) == digest {
			return parseContent(data, input)
		}
		s.log.Error("stored content is incomplete; drift is not repaired until the hub sends it again", "source", st.source)
		return nil
	}
	h := holding{active: !rec.Withdrawing}
	if rec.Digest != "" {
		h.content = assemble(rec.Digest, cmp.Or(rec.Input, rec.Digest))
	}
	if next := rec.next(); next != nil {
		h.next = assemble(next.Digest, next.Input)
	}
	return h, nil
}

func (s *store) saveContent(ctx context.Context, st *stored, c *content) error {
	for n, part := range chunk.Split(c.data) {
		if meta := chunkMeta(st.source, c.digest, n); st.chunks[meta.Name] == nil {
			secret, err := chunk.Save(ctx, s.kube, meta, contentType, part)
			if err != nil {
				return err
			}
			st.chunks[meta.Name] = secret
		}
	}
	return nil
}

// sweep deletes a delivery's content, but for that of the given digests.
func (s *store) sweep(ctx context.Context, st *stored, keep ...string) error {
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
