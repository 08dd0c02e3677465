package fetch_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

func TestAFetchReservesMemoryForALargeAnswerAndBeforeUnpacking(t *testing.T) {
	t.Parallel()
	full := fetch.WithReserve(t.Context(), func(context.Context) error { return errors.New("no room") })

	git := sourcetest.NewGit(t)
	git.Commit(map[string]string{"a": "small"})
	src := v1alpha1.GitSource{URL: git.PlainURL}
	_, err := anywhere.Git(full, src, nil, "")
	wantError(t, err, "no room")
	known, err := anywhere.Git(t.Context(), src, nil, "")
	if err == nil {
		_, err = anywhere.Git(full, src, nil, known.Origin)
	}
	if err != nil {
		t.Errorf("a look that finds nothing new: %v", err)
	}

	charts := sourcetest.NewHelmRepository(t)
	charts.Push("web", "1.0.0", map[string]string{"values.yaml": "a: b"})
	_, err = anywhere.Chart(full, v1alpha1.ChartSource{Repository: charts.PlainURL, Name: "web"}, nil, "")
	wantError(t, err, "no room")

	// This index is small on the wire.
	compressed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = io.WriteString(packer, "apiVersion: v1\n"+strings.Repeat("# comment\n", 100_000))
		_ = packer.Close()
	}))
	defer compressed.Close()
	_, err = anywhere.Chart(full, v1alpha1.ChartSource{Repository: compressed.URL, Name: "web"}, nil, "")
	wantError(t, err, "no room")
}
