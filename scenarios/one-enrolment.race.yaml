description: One install token enrols one agent, whichever reply is lost and whoever else tries it.
include: [common/edge.yaml]
steps:
  - start: agent
  - wait: object('clusters.fairlead.io', 'c-edge').spec.?enrolment.hasValue()
  - &second-agent
    http:
      method: POST
      url: http://127.0.0.1:${ports.hub}/link/v1/enrol
      body:
        token: ${replies.created.json.installURL.split('token=')[1]}
        agent: {publicKey: "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=", kubeSystemUID: second}
      status: [200, 401]
    save: second
rivals:
  - name: second-agent
    before: {program: hub, verb: update, resource: clusters}
    steps: [*second-agent]
always:
  - name: the enrolled agent never changes
    cel: >-
      history.all(h, h.resource != 'clusters.fairlead.io' || h.effect != 'changed' ||
        !has(h.old.spec.enrolment) || h.old.spec.enrolment == h.new.spec.enrolment)
finally:
  - name: the second agent won, or it was refused and the first is connected
    cel: >-
      cel.bind(c, object('clusters.fairlead.io', 'c-edge'), c.spec.enrolment.agent.kubeSystemUID == 'second' ?
        replies.second.status == 200 : replies.second.status == 401 && c.status.conditions[0].status == 'True')
explore:
  skip: [{program: agent, verb: watch}]
