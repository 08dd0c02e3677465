apiVersion: v1
kind: List
items:
- apiVersion: syn.tools/v1alpha1
  kind: Tenant
  metadata:
    name: t-acme
    namespace: lieutenant
    uid: 11111111-0000-0000-0000-000000000001
    annotations: {billing: "4711"}
  spec:
    displayName: Acme
    gitRepoURL: ssh://git@git.example/acme/config.git
    gitRepoRevision: main
    globalGitRepoURL: ssh://git@git.example/syn/defaults.git
    gitRepoTemplate:
      repoType: auto
      path: acme
      repoName: config
      accessToken: {}
      templateFiles: {common.yml: ""}
    clusterTemplate:
      tenantRef: {}
      enableCompilePipeline: true
      facts:
        owner: '{{ .Tenant.Spec.DisplayName }}'
        padded: '{{ printf "%9s" .Name }}'
      gitRepoTemplate:
        apiSecretRef: {name: gitlab}
        path: catalogs/{{ .Spec.TenantRef.Name }}
        repoName: '{{ .Name }}'
- apiVersion: syn.tools/v1alpha1
  kind: Cluster
  metadata:
    name: c-running
    namespace: lieutenant
    uid: 11111111-0000-0000-0000-000000000002
    finalizers: [cluster.lieutenant.syn.tools]
    labels: {syn.tools/tenant: t-acme, env: prod, argocd.argoproj.io/instance: fleet}
  spec:
    displayName: Running
    tenantRef: {name: t-acme}
    facts: {cloud: exoscale, distribution: k3s, lieutenant-instance: prod}
    gitRepoURL: ssh://git@git.example/catalogs/t-acme/c-running.git
    gitHostKeys: git.example ssh-ed25519 AAAA
    globalGitRepoRevision: v2
    tokenLifeTime: 1.5h
    deletionPolicy: Archive
    colour: blue
    gitRepoTemplate:
      repoType: auto
      path: catalogs/t-acme
      repoName: c-running
      deployKeys:
        steward: {type: ssh-rsa, key: "AAAAB3NzaC1yc2E\n"}
        backup: {type: ssh-ed25519, key: BBBB}
  status:
    bootstrapToken: {token: spent-bootstrap-token, validUntil: "2020-01-01T00:00:00Z"}
    facts:
      kubernetesVersion: '{"minor": "30", "major": "1"}'
      note: not JSON
    compileMeta:
      lastCompile: "2024-05-06T07:08:09Z"
      global: {gitSha: abc}
      tenant: {}
- apiVersion: syn.tools/v1alpha1
  kind: Cluster
  metadata: {name: c-new, namespace: lieutenant}
  spec:
    tenantRef: {name: t-acme}
  status:
    bootstrapToken: {token: unused-bootstrap-token, tokenValid: true, validUntil: "2200-01-01T00:00:00Z"}
    compileMeta: {lastCompile: null, global: {}, tenant: {}}
- apiVersion: v1
  kind: Secret
  type: kubernetes.io/service-account-token
  metadata:
    name: c-running
    namespace: lieutenant
    creationTimestamp: "2020-01-01T00:00:00Z"
    annotations: {kubernetes.io/service-account.name: c-running}
  data: {token: b2xkLXN0ZXdhcmQtdG9rZW4=}
- apiVersion: v1
  kind: Secret
  type: kubernetes.io/service-account-token
  metadata:
    name: a-later-one
    namespace: lieutenant
    creationTimestamp: "2021-01-01T00:00:00Z"
    annotations: {kubernetes.io/service-account.name: c-running}
  data: {token: bGF0ZXItdG9rZW4=}
- apiVersion: v1
  kind: Secret
  metadata: {name: gitlab, namespace: lieutenant}
  data: {endpoint: aHR0cHM6Ly9jYXRhbG9ncy5leGFtcGxl, hostKeys: a2V5cw==}
