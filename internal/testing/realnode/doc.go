// Package realnode gives a test a one-node cluster that runs real pods, with no Docker: a local control plane with a
// scheduler, containerd, kubelet, kube-proxy and CoreDNS. It needs Linux and root.
//
// The node changes nothing outside itself, and has no route out. Main runs the test binary three times over:
//
//   - On the machine, it installs the programs, makes a cgroup subtree, and removes that at the end.
//   - As the first process of new mount, network, pid, UTS and IPC namespaces, it makes the machine's files and sysctls
//     read-only and sets up the network. When it ends, the kernel ends every pod and frees every mount.
//   - As that process's child, it runs the tests. They reach pods and Services as any program on a node does.
//
// No image can be pulled: a test imports those that it needs. Pods get no more isolation than on any node, so this
// keeps accidents in, and is no sandbox for an untrusted image.
package realnode
