# A hub, and cluster c-edge with its install document applied. The agent is not started.
include: [hub.yaml]
clusters: [edge]
programs:
  - name: agent
    command: ${FAIRLEAD} agent --kubeconfig ${KUBECONFIG} --prune-delay 0s
    cluster: edge
    manual: true
setup:
  - http:
      method: POST
      url: http://127.0.0.1:${ports.hub}/clusters
      token: ${clusters.hub.token}
      body: {id: c-edge, tenant: t-lab, labels: {env: prod}}
    save: created
    settle: false
  - apply: {url: "${replies.created.json.installURL}"}
    cluster: edge
    settle: false
checks:
  ignore:
    # A crash adds a term to the past that the agent saves.
    - {cluster: edge, resource: configmaps, name: fairlead-past}
