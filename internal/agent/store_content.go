package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	// contentType carries the format's version. Each chunk is a gzip stream of its own.
	contentType = corev1.SecretType("fairlead.io/content.v1")
	chunkKey    = "chunk.gz"
	// chunkBytes fits into a Secret even if it does not compress.
	chunkBytes = 900 << 10
)

func chunkPrefix(digest string) string { return fmt.Sprintf("-%.24s-", digest) }

func chunkSecret(source link.Source, digest string, n int) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: storeMeta(source, "content", chunkPrefix(digest)+strconv.Itoa(n)), Type: contentType, Immutable: new(true)}
}

func (s *store) loadContent(ctx context.Context, st *stored) (*content, error) {
	var secrets corev1.SecretList
	if err := s.kube.List(ctx, &secrets, client.InNamespace(link.AgentNamespace), client.MatchingLabels(storeMeta(st.source, "content", "").Labels)); err != nil {
		return nil, fmt.Errorf("read the content of %s: %w", st.source, err)
	}
	compressed := map[string][]byte{}
	for _, secret := range secrets.Items {
		compressed[secret.Name] = secret.Data[chunkKey]
		st.chunks[secret.Name] = &corev1.Secret{ObjectMeta: secret.ObjectMeta}
	}
	if st.record == nil {
		return nil, nil
	}
	var stream bytes.Buffer
	for n := range len(compressed) {
		stream.Write(compressed[chunkSecret(st.source, st.record.Digest, n).Name])
	}
	if data := unpack(stream.Bytes()); link.Digest(data) == st.record.Digest {
		return render(data), nil
	}
	s.log.Error("stored content is incomplete; drift is not repaired until the hub sends it again", "source", st.source)
	return nil, nil
}

func (s *store) saveContent(ctx context.Context, st *stored, c *content) error {
	for n, chunk := range slices.Collect(slices.Chunk(c.data, chunkBytes)) {
		secret := chunkSecret(st.source, c.digest, n)
		if st.chunks[secret.Name] != nil {
			continue
		}
		secret.Data = map[string][]byte{chunkKey: pack(chunk)}
		// The name says what it holds, so one that exists is this very chunk.
		if err := guard.Ensure(ctx, s.kube, secret, func(existing *corev1.Secret) bool { return existing.Type == contentType }); err != nil {
			return err
		}
		st.chunks[secret.Name] = &corev1.Secret{ObjectMeta: secret.ObjectMeta}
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

func pack(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

// unpack returns as much as can be read. Callers check that it is whole.
func unpack(packed []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(r, link.MaxContentBytes))
	return data
}
