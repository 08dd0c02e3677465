package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

const maxReplyBytes = 1 << 20

var errNotFound = errors.New("not found")

// gitea makes the three calls that the hook needs.
type gitea struct{ url, org, token string }

type repository struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Private     bool   `json:"private,omitempty"`
	Archived    bool   `json:"archived,omitempty"`
	CloneURL    string `json:"clone_url,omitempty"`
}

func (g gitea) get(ctx context.Context, name string) (repository, error) {
	return g.call(ctx, http.MethodGet, nil, "repos", g.org, name)
}

func (g gitea) create(ctx context.Context, name, description string) (repository, error) {
	return g.call(ctx, http.MethodPost, &repository{Name: name, Description: description, Private: true}, "orgs", g.org, "repos")
}

func (g gitea) archive(ctx context.Context, name, newName string) error {
	_, err := g.call(ctx, http.MethodPatch, &repository{Name: newName, Archived: true}, "repos", g.org, name)
	return err
}

func (g gitea) call(ctx context.Context, method string, send *repository, path ...string) (repo repository, err error) {
	address, err := url.JoinPath(g.url, append([]string{"api", "v1"}, path...)...)
	if err != nil {
		return repo, err
	}
	var body bytes.Buffer
	if send != nil {
		_ = json.NewEncoder(&body).Encode(send) // strings and booleans only
	}
	req, err := http.NewRequestWithContext(ctx, method, address, &body)
	if err != nil {
		return repo, err
	}
	req.Header.Set("Authorization", "token "+g.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return repo, err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotFound:
		err = errNotFound
	case resp.StatusCode >= http.StatusMultipleChoices:
		err = errors.New(resp.Status)
	default:
		err = json.NewDecoder(io.LimitReader(resp.Body, maxReplyBytes)).Decode(&repo)
	}
	if err != nil {
		return repo, fmt.Errorf("%s %s: %w", method, req.URL.Path, err)
	}
	return repo, nil
}
