description: A create answers 201 with a URL that works, and a PATCH lands whole, whatever happens to the hub's writes.
include: [common/hub.yaml]
steps:
  - http:
      method: POST
      url: http://127.0.0.1:${ports.hub}/clusters
      token: ${clusters.hub.token}
      headers: {Idempotency-Key: order-1}
      body: {id: c-edge, tenant: t-lab}
      status: [201]
    save: created
    settle: false
  - http: {url: "${replies.created.json.installURL}", status: [200]}
    settle: false
  - http:
      method: PATCH
      url: http://127.0.0.1:${ports.hub}/clusters/c-edge
      token: ${clusters.hub.token}
      headers: {Content-Type: application/merge-patch+json}
      body: {facts: {cloud: hetzner}, dynamicFacts: {nodes: 3}}
      status: [200]
always:
  - name: a PATCH is never half applied
    cel: objects('clusters.fairlead.io').all(c, has(c.spec.facts) == has(c.spec.dynamicFacts))
finally:
  - name: there is one cluster
    cel: objects('clusters.fairlead.io').size() == 1
