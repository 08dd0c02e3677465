# Delivers a directory of a git repository: to the canaries, then to a quarter of the fleet, then to the rest.
# Put in your own URL and path, and try it before you apply it:
#   fairlead bundle render -f examples/rollout.yaml --cluster c-edge-1
apiVersion: fairlead.io/v1alpha1
kind: Bundle
metadata:
  name: platform
  namespace: fairlead-system
spec:
  clusterSelector:
    matchLabels: {env: prod}
  git:
    url: https://git.example.com/platform/config.git
    ref: main
    path: overlays/prod # plain manifests, a kustomization or a chart
  variables: {logLevel: info} # ${vars.logLevel} in a manifest
  overrides:
    - clusterSelector:
        matchLabels: {ring: canary}
      variables: {logLevel: debug}
  rollout:
    waves:
      - name: canary
        clusterSelector:
          matchLabels: {ring: canary}
      - {name: quarter, percent: 25}
    maxInFlight: 10
    minReady: 5m
