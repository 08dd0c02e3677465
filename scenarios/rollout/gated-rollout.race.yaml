description: The hub crashes, or loses a reply, at each step of a rollout. No gate is skipped, and the bound holds.
include: [fleet.yaml]
explore:
  faults: [crash-before, crash-after, lost-reply, late-commit]
  only: [{program: hub, resource: configmaps}, {program: hub, resource: secrets}]
