apiVersion: v2
name: shop
version: 1.0.0
appVersion: "2.0"
description: Generated secrets, a subchart, crds/, and objects that outlive the release.
dependencies:
  - {name: cache, version: 1.0.0, condition: cache.enabled}
