description: A cluster is created at each step of its Tenant's deletion. It keeps its Tenant or is refused, and no finalizer is stuck.
include: [../common/hub.yaml]
setup:
  - wait: object('tenants', 't-lab').?status.hasValue()
steps:
  - http: {method: DELETE, url: "http://127.0.0.1:${ports.hub}/tenants/t-lab", token: "${clusters.hub.token}", status: [204, 403, 404]}
    save: deleted
rivals:
  - name: create-cluster
    before: {program: hub, resource: tenants}
    steps:
      - http:
          method: POST
          url: http://127.0.0.1:${ports.hub}/clusters
          token: ${clusters.hub.token}
          headers: {Idempotency-Key: order-1}
          body: {id: c-edge, tenant: t-lab}
          status: [201, 422]
        save: created
finally:
  - name: the Tenant is gone with no cluster, or it lives with one and its deletion was refused
    cel: >-
      cel.bind(there, present('clusters.fairlead.io', 'c-edge'),
        there == (has(replies.created) && replies.created.status == 201) && there == (replies.deleted.status == 403) &&
        there == present('tenants', 't-lab') && objects('tenants').all(t, !has(t.metadata.deletionTimestamp)))
explore:
  # A namesake that a third party makes rightly outlives either call.
  skip: [{program: hub, faults: [recreate]}]
