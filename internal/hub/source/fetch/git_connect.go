package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/fairlead-io/fairlead/internal/platform/netguard"
)

const uploadPack = "git-upload-pack"

// gitServer is one conversation with git-upload-pack. The transports of go-git cannot be used for it: they dial by
// themselves, and read this machine's SSH configuration.
type gitServer struct {
	// refs is the server's greeting.
	refs io.Reader
	send func(request []byte) (io.ReadCloser, error)
	// complaint is what the server said outside the protocol, ready to be appended to an error.
	complaint func() string
	close     func()
}

func noComplaint() string { return "" }

func connect(ctx context.Context, rule netguard.Rule, u *url.URL, secret credentials) (*gitServer, error) {
	switch u.Scheme {
	case "ssh":
		return connectSSH(ctx, rule, u, secret)
	case "git":
		return connectDaemon(ctx, rule, u)
	}
	return connectHTTP(ctx, rule, u, secret)
}

func connectHTTP(ctx context.Context, rule netguard.Rule, u *url.URL, secret credentials) (*gitServer, error) {
	w, err := newWeb(rule, u, secret)
	if err != nil {
		return nil, err
	}
	refs := u.JoinPath("info/refs")
	refs.RawQuery = "service=" + uploadPack
	resp, err := w.do(ctx, http.MethodGet, refs, http.Header{}, nil) //nolint:bodyclose // the server's close does
	if err != nil {
		w.client.CloseIdleConnections()
		return nil, err
	}
	server := &gitServer{refs: resp.Body, complaint: noComplaint, close: func() {
		resp.Body.Close()
		w.client.CloseIdleConnections()
	}}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/x-"+uploadPack+"-advertisement") {
		server.close()
		return nil, errors.New("the URL does not answer as a git repository: use the one that git clone takes")
	}
	server.send = func(request []byte) (io.ReadCloser, error) {
		moved := resp.Request.URL.JoinPath("../..", uploadPack) // a renamed repository redirects only the first request
		moved.RawQuery = ""
		header := http.Header{"Content-Type": {"application/x-" + uploadPack + "-request"}, "Accept": {"application/x-" + uploadPack + "-result"}}
		answer, err := w.do(ctx, http.MethodPost, moved, header, bytes.NewReader(request))
		if err != nil {
			return nil, err
		}
		return answer.Body, nil
	}
	return server, nil
}

func connectDaemon(ctx context.Context, rule netguard.Rule, u *url.URL) (*gitServer, error) {
	if strings.ContainsFunc(u.Path, func(r rune) bool { return r < ' ' }) {
		return nil, errors.New("the URL holds a control character")
	}
	conn, err := dialUntilDone(ctx, rule, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9418")))
	if err != nil {
		return nil, err
	}
	if err := (&packp.GitProtoRequest{RequestCommand: uploadPack, Pathname: u.Path, Host: u.Host}).Encode(conn); err != nil {
		return nil, err
	}
	return overStream(ctx, conn, conn), nil
}

// dialUntilDone returns a connection that is closed when ctx ends, as that of every fetch does.
func dialUntilDone(ctx context.Context, rule netguard.Rule, hostPort string) (net.Conn, error) {
	conn, err := rule.Dial(ctx, "tcp", hostPort)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

func overStream(ctx context.Context, in io.Writer, out io.Reader) *gitServer {
	out = meter(ctx, io.NopCloser(out))
	var asked bool
	return &gitServer{
		refs:      out,
		complaint: noComplaint,
		send: func(request []byte) (io.ReadCloser, error) {
			asked = true
			_, err := in.Write(request)
			return io.NopCloser(out), err
		},
		close: func() {
			if !asked {
				_, _ = in.Write(pktline.FlushPkt) // keeps an error out of the server's log
			}
		},
	}
}
