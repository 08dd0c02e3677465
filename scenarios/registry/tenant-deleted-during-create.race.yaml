description: A Tenant is deleted while a cluster is being created in it. Exactly one of the two calls succeeds.
include: [../common/hub.yaml]
setup:
  - wait: object('tenants', 't-lab').?status.hasValue()
steps:
  - http:
      method: POST
      url: http://127.0.0.1:${ports.hub}/clusters
      token: ${clusters.hub.token}
      headers: {Idempotency-Key: order-1}
      body: {id: c-edge, tenant: t-lab}
      status: [201, 422]
    save: created
rivals:
  - name: delete-tenant
    before: {program: hub, verb: create, resource: clusters}
    steps:
      - http: {method: DELETE, url: "http://127.0.0.1:${ports.hub}/tenants/t-lab", token: "${clusters.hub.token}", status: [204, 403, 404]}
finally:
  - name: there is a cluster exactly if its create succeeded, and exactly if its Tenant lives
    cel: >-
      cel.bind(there, present('clusters.fairlead.io', 'c-edge'),
        there == (replies.created.status == 201) && there == present('tenants', 't-lab') &&
        objects('tenants').all(t, !has(t.metadata.deletionTimestamp)))
explore:
  # A namesake that a third party makes rightly outlives either call.
  skip: [{program: hub, faults: [recreate]}]
