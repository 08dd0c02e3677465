apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDomain: cluster.local
clusterDNS: ["{{.IP}}"]
resolvConf: ""

# Both certificates come from requests, which somebody has to approve.
rotateCertificates: true
serverTLSBootstrap: true
authentication:
  x509: {clientCAFile: "{{.CAFile}}"}
authorization: {mode: AlwaysAllow}

# The kubelet is a guest on this machine: it tunes nothing, and does not judge the machine's disk or memory.
protectKernelDefaults: true
oomScoreAdj: 0
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: "0%", nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100

# Tests wait for the Node to turn Ready.
nodeStatusUpdateFrequency: 2s
