package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/platform/netguard"
)

var scpLike = regexp.MustCompile(`^([\w.-]+)@([\w.-]+|\[[0-9a-fA-F:]+\]):(.+)$`)

// gitSession is the part of go-git's transport.UploadPackSession that a fetch uses.
type gitSession interface {
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	UploadPack(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)
	Close() error
}

// Git returns the whole tree of a commit. If its origin is known, that costs the list of refs, or nothing for a commit id.
func (f Fetcher) Git(ctx context.Context, src v1alpha1.GitSource, secret map[string][]byte, known string) (Result, error) {
	return bounded(ctx, secret, func(ctx context.Context) (Result, error) {
		rule, err := netguard.Parse(f.AllowedHosts)
		if err != nil {
			return Result{}, err
		}
		u, err := parseGitURL(src.URL)
		if err != nil {
			return Result{}, err
		}
		if plumbing.IsHash(src.Ref) && strings.ToLower(src.Ref) == known {
			return Result{Origin: known}, nil
		}
		server, err := connect(ctx, rule, u, secret)
		if err != nil {
			return Result{}, fmt.Errorf("connect to the git server: %w", err)
		}
		defer server.Close()
		return fetchCommit(ctx, server, src.Ref, known)
	})
}

func connect(ctx context.Context, rule netguard.Rule, u *url.URL, secret credentials) (gitSession, error) {
	switch u.Scheme {
	case "ssh":
		return connectSSH(ctx, rule, u, secret)
	case "git":
		return connectDaemon(ctx, rule, u)
	}
	return connectHTTP(ctx, rule, u, secret)
}

func parseGitURL(text string) (*url.URL, error) {
	if parts := scpLike.FindStringSubmatch(text); parts != nil {
		return &url.URL{Scheme: "ssh", User: url.User(parts[1]), Host: parts[2], Path: parts[3]}, nil
	}
	const form = "start with https://, http://, ssh:// or git://, or have the form USER@HOST:PATH"
	return parseURL(text, form, "https", "http", "ssh", "git")
}

func fetchCommit(ctx context.Context, server gitSession, ref, known string) (Result, error) {
	refs, err := server.AdvertisedReferencesContext(ctx)
	switch request, failed := errors.AsType[*url.Error](err); {
	case failed: // over HTTP, the first request makes the connection
		return Result{}, fmt.Errorf("connect to the git server: %w", request.Err)
	case errors.Is(err, packp.ErrEmptyAdvRefs), errors.Is(err, transport.ErrEmptyRemoteRepository):
		return Result{}, errors.New("the repository is empty")
	case err != nil:
		return Result{}, fmt.Errorf("list the repository's refs: %w", err)
	}
	want, commit, origin, err := resolveRef(refs, ref)
	if err != nil || origin == known {
		return Result{Origin: origin}, err
	}
	pack, err := download(ctx, server, refs, want)
	if err == nil {
		err = reserve(ctx)
	}
	if err != nil {
		return Result{}, fmt.Errorf("fetch %s: %w", origin, err)
	}
	files, err := unpackCommit(pack, commit)
	if err != nil {
		return Result{}, fmt.Errorf("read %s: %w", origin, err)
	}
	return Result{Origin: origin, Files: files}, nil
}

// resolveRef returns the object to ask for, which may be a tag, and the commit that it stands for.
func resolveRef(refs *packp.AdvRefs, ref string) (want, commit plumbing.Hash, origin string, err error) {
	if plumbing.IsHash(ref) {
		commit = plumbing.NewHash(ref)
		return commit, commit, commit.String(), nil
	}
	if ref == "" || ref == "HEAD" {
		if refs.Head == nil {
			return want, commit, "", errors.New("the repository is empty or has no default branch: set ref")
		}
		ref = "HEAD"
		for _, symbolic := range refs.Capabilities.Get(capability.SymRef) {
			if branch, ok := strings.CutPrefix(symbolic, "HEAD:refs/heads/"); ok {
				ref = branch
			}
		}
		return *refs.Head, *refs.Head, fmt.Sprintf("%.256s@%s", ref, refs.Head), nil
	}
	candidates := []string{ref, "refs/heads/" + ref, "refs/tags/" + ref}
	names := slices.DeleteFunc(candidates, func(name string) bool { return refs.References[name].IsZero() })
	switch {
	case len(names) == 0:
		return want, commit, "", fmt.Errorf("the repository has no branch or tag %q (a commit needs all 40 digits of its id)", ref)
	case len(names) > 1:
		return want, commit, "", fmt.Errorf("the ref %q is ambiguous: write %s", ref, strings.Join(names, " or "))
	}
	want = refs.References[names[0]]
	commit, annotated := refs.Peeled[names[0]]
	if !annotated {
		commit = want
	}
	return want, commit, ref + "@" + commit.String(), nil
}

// download returns a pack with one commit. Where the server will not send that alone, it has the whole history.
func download(ctx context.Context, server gitSession, refs *packp.AdvRefs, want plumbing.Hash) ([]byte, error) {
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	request.Capabilities.Delete(capability.ThinPack)
	request.Wants = []plumbing.Hash{want}
	isHead := refs.Head != nil && *refs.Head == want
	offered := isHead || slices.Contains(slices.Collect(maps.Values(refs.References)), want)
	switch {
	case !offered && !refs.Capabilities.Supports(capability.AllowReachableSHA1InWant):
		request.Wants = nil
		for name, hash := range refs.References {
			if strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
				request.Wants = append(request.Wants, hash)
			}
		}
	case refs.Capabilities.Supports(capability.Shallow):
		request.Depth = packp.DepthCommits(1)
		_ = request.Capabilities.Set(capability.Shallow) // fails only for one that takes a value
	}
	response, err := server.UploadPack(ctx, request)
	if wrapped, ok := errors.AsType[*plumbing.UnexpectedError](err); ok { // it has no Unwrap, and quotes the URL
		err = withoutURL(wrapped.Err)
	}
	if err != nil {
		return nil, err
	}
	defer response.Close()
	if request.Capabilities.Supports(capability.Sideband64k) || request.Capabilities.Supports(capability.Sideband) {
		return io.ReadAll(sideband.NewDemuxer(sideband.Sideband64k, response))
	}
	return io.ReadAll(response)
}
