apiVersion: v2
name: shop
version: 1.0.0
appVersion: "2.0"
description: Generated secrets, a subchart, crds/, objects that outlive the release, and loosely written YAML.
dependencies:
  - {name: cache, version: 1.0.0, condition: cache.enabled}
