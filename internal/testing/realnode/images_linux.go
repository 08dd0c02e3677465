package realnode

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing/fstest"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// Import loads an image's tarball, in OCI's or Docker's format.
func (n *Node) Import(tarball string) {
	n.t.Helper()
	kubetest.Must(n.t, ctr("images", "import", "--snapshotter=native", tarball))
}

// ImportProgram makes an image, named as in web:1, that runs one static program as a user other than root.
func (n *Node) ImportProgram(image, program string) {
	n.t.Helper()
	binary, err := os.ReadFile(program)
	kubetest.Must(n.t, err)
	layer := n.archive(fstest.MapFS{"program": {Data: binary, Mode: 0o755}})
	config := fmt.Appendf(nil, `{
		"os": "linux", "architecture": %q,
		"config": {"User": "65532", "Entrypoint": ["/program"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}
	}`, runtime.GOARCH, sha256.Sum256(layer))
	manifest := fmt.Appendf(nil, `[{"RepoTags": [%q], "Config": "config.json", "Layers": ["layer.tar"]}]`, image)

	tarball := filepath.Join(n.t.TempDir(), "image.tar")
	files := fstest.MapFS{"layer.tar": {Data: layer}, "config.json": {Data: config}, "manifest.json": {Data: manifest}}
	kubetest.Must(n.t, os.WriteFile(tarball, n.archive(files), 0o600))
	n.Import(tarball)
}

func (n *Node) archive(files fstest.MapFS) []byte {
	n.t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	kubetest.Must(n.t, w.AddFS(files))
	kubetest.Must(n.t, w.Close())
	return out.Bytes()
}

// ctr calls the node's containerd, in the namespace that the kubelet uses.
func ctr(args ...string) error {
	if out, err := exec.Command("ctr", append([]string{"--namespace=k8s.io"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ctr %v: %w: %s", args, err, out)
	}
	return nil
}
