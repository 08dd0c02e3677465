description: One install token gives one Steward a credential that works, whichever reply is lost and whoever else fetches it.
include: [../common/hub.yaml]
setup:
  - http:
      method: POST
      url: http://127.0.0.1:${ports.hub}/clusters
      token: ${clusters.hub.token}
      body: {id: c-edge, tenant: t-lab}
    save: created
steps:
  - http: &fetch
      url: "${replies.created.json.installURL.replace('agent.json', 'steward.json')}"
      status: [200, 401]
    save: first
    settle: false
  - http: *fetch
    save: second
    settle: false
  # After a crash the token may be spent with nobody the wiser, which takes a reissue.
  - http:
      method: PATCH
      url: http://127.0.0.1:${ports.hub}/clusters/c-edge
      token: >-
        ${(['first', 'second', 'rival'].filter(n, n in replies && replies[n].status == 200).map(n, replies[n].json.items[5].stringData.token) + ['none'])[0]}
      headers: {Content-Type: application/merge-patch+json}
      body: {dynamicFacts: {reported: true}}
      status: [200, 401]
    save: report
rivals:
  - name: second-fetch
    before: {program: hub, verb: update, resource: clusters}
    steps: [{http: *fetch, save: rival}]
always:
  - name: the credential never changes
    cel: >-
      history.all(h, h.resource != 'clusters.fairlead.io' || h.effect != 'changed' ||
        !has(h.old.spec.enrolment) || h.old.spec.enrolment == h.new.spec.enrolment)
finally:
  - name: one fetch got a credential and it works, unless a crash took the reply
    cel: >-
      cel.bind(won, ['first', 'second', 'rival'].filter(n, n in replies && replies[n].status == 200).size(),
        won == 1 && replies.report.status == 200 || won == 0 && faults.exists(f, f.kind.startsWith('crash')))
checks:
  skip: [end-state, counts]
explore:
  skip: [{verb: watch}, {program: hub, faults: [recreate]}]
