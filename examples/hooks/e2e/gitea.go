package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	giteaPackage = "gitea=1.25"
	nobody       = 65534
)

// giteaConfig keeps Gitea on loopback, and off the network.
const giteaConfig = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
`

type gitea struct{ url, token string }

type repository struct {
	ID          int64
	Name        string
	Description string
	Archived    bool
}

// startGitea installs Gitea and starts it with one user and the organisation "clusters".
func (w *world) startGitea(ctx context.Context) (g gitea, err error) {
	prefix, home, port := filepath.Join(w.dir, "gitea"), filepath.Join(w.dir, "gitea-home"), freePort()
	if out, err := exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", giteaPackage).CombinedOutput(); err != nil {
		return g, fmt.Errorf("install Gitea with micromamba: %w: %s", err, out)
	}
	config := filepath.Join(home, "app.ini")
	if err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(config, fmt.Appendf(nil, giteaConfig, home, port), 0o600)); err != nil {
		return g, err
	}
	// Gitea does not run as root.
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := errors.Join(os.Chmod(w.dir, 0o711), os.Chown(home, nobody, nobody), os.Chown(config, nobody, nobody)); err != nil {
			return g, err
		}
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(prefix, "bin", "gitea"), append(args, "--config", config)...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "USER=gitea", "PATH=" + filepath.Join(prefix, "bin") + ":/usr/bin:/bin"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	var out []byte
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--username=fleet", "--email=fleet@example.com", "--password=" + rand.Text()},
		{"admin", "user", "generate-access-token", "--username=fleet", "--scopes=write:organization,write:repository", "--raw"},
	} {
		if out, err = command(args...).CombinedOutput(); err != nil {
			return g, fmt.Errorf("gitea %s: %w: %s", args[0], err, out)
		}
	}
	words := strings.Fields(string(out))
	g = gitea{url: "http://127.0.0.1:" + port, token: words[len(words)-1]}
	if _, err := w.start("gitea", command("web")); err != nil {
		return g, err
	}
	return g, await(ctx, "Gitea is up", func() error { return g.call(ctx, http.MethodPost, "/orgs", `{"username": "clusters"}`, &struct{}{}) })
}

func (g gitea) call(ctx context.Context, method, path, body string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, g.url+"/api/v1"+path, bytes.NewBufferString(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "token "+g.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(reply)
}

// has checks the organisation's repositories, whose ids count up from 1.
func (g gitea) has(ctx context.Context, want ...repository) error {
	var got []repository
	if err := g.call(ctx, http.MethodGet, "/orgs/clusters/repos", "", &got); err != nil {
		return err
	}
	slices.SortFunc(got, func(a, b repository) int { return cmp.Compare(a.ID, b.ID) })
	if !slices.Equal(got, want) {
		return fmt.Errorf("the repositories are %+v, not %+v", got, want)
	}
	return nil
}
