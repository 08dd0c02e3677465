{apiVersion: v1, kind: Namespace, metadata: {name: in}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: out}}
