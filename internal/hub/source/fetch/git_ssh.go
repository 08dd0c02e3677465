package fetch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fairlead-io/fairlead/internal/platform/netguard"
	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

func connectSSH(ctx context.Context, rule netguard.Rule, u *url.URL, secret credentials) (gitSession, error) {
	address := net.JoinHostPort(netguard.Canonical(u.Hostname()), cmp.Or(u.Port(), "22"))
	config, err := sshConfig(address, cmp.Or(u.User.Username(), secret.text("username"), "git"), secret)
	if err != nil {
		return nil, err
	}
	repository := u.Path
	if strings.HasPrefix(repository, "/~") {
		repository = repository[1:]
	}
	if repository == "" || repository[0] == '-' {
		return nil, errors.New("the URL's path is empty or starts with a dash")
	}
	conn, err := dialUntilDone(ctx, rule, address)
	if err != nil {
		return nil, err
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return nil, fmt.Errorf("%w: check the Secret's identity and known_hosts", err)
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return nil, err
	}
	in, _ := session.StdinPipe() // these fail only after the start
	out, _ := session.StdoutPipe()
	stderr, _ := session.StderrPipe()
	if err := session.Start("git-upload-pack '" + strings.ReplaceAll(repository, "'", `'\''`) + "'"); err != nil {
		return nil, err
	}
	said := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, 500))
		said <- text
		_, _ = io.Copy(io.Discard, stderr)
	}()
	return &stream{in: in, out: meter(ctx, io.NopCloser(out)), stderr: func() []byte {
		session.Close()
		return bytes.TrimSpace(<-said)
	}}, nil
}

func sshConfig(address, user string, secret credentials) (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{User: user}
	switch identity, password := textfile.Clean(secret["identity"]), secret.text("password"); {
	case len(identity) > 0:
		signer, err := ssh.ParsePrivateKey(identity)
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(identity, []byte(password))
		}
		if err != nil {
			return nil, errors.New("the Secret's identity is not a private SSH key, or its password is not the key's passphrase")
		}
		config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signer)}
	case password != "":
		config.Auth = []ssh.AuthMethod{ssh.Password(password)}
	default:
		return nil, errors.New("SSH needs a secretRef to a Secret with identity and known_hosts")
	}
	host := knownhosts.Normalize(address)
	keys := hostKeys(secret["known_hosts"], host)
	if len(keys) == 0 {
		return nil, fmt.Errorf("the Secret's known_hosts has no key for %s: "+
			"add the server's line from ssh-keyscan, once you have verified it", host)
	}
	for _, key := range keys { // or the server may pick a key of its own that is not listed
		if key.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, key.Type())
	}
	config.HostKeyCallback = func(_ string, _ net.Addr, shown ssh.PublicKey) error {
		if !hasKey(keys, shown) {
			return fmt.Errorf("the server's host key %s is not the known one", ssh.FingerprintSHA256(shown))
		}
		return nil
	}
	return config, nil
}

func hasKey(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) })
}

// hostKeys returns a host's keys in a known_hosts file. Package knownhosts reads only from disk.
func hostKeys(file []byte, host string) []ssh.PublicKey {
	var keys, revoked []ssh.PublicKey
	for line := range bytes.Lines(textfile.Clean(file)) {
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
		switch {
		case err != nil: // OpenSSH skips such a line too
		case marker == "revoked":
			revoked = append(revoked, key)
		case marker == "" && matchesHost(patterns, host):
			keys = append(keys, key)
		}
	}
	return slices.DeleteFunc(keys, func(key ssh.PublicKey) bool { return hasKey(revoked, key) })
}

func matchesHost(patterns []string, host string) (matched bool) {
	for _, pattern := range patterns {
		if parts := strings.Split(pattern, "|"); len(parts) == 4 && parts[1] == "1" {
			salt, _ := base64.StdEncoding.DecodeString(parts[2])
			mac := hmac.New(sha1.New, salt)
			mac.Write([]byte(host))
			matched = matched || base64.StdEncoding.EncodeToString(mac.Sum(nil)) == parts[3]
			continue
		}
		pattern, negated := strings.CutPrefix(strings.ToLower(pattern), "!")
		if ok, _ := path.Match(strings.NewReplacer("[", `\[`, "]", `\]`).Replace(pattern), host); ok && negated {
			return false
		} else if ok {
			matched = true
		}
	}
	return matched
}
