---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: claims.fairlead.io
spec:
  group: fairlead.io
  names:
    categories:
    - fairlead
    kind: Claim
    listKind: ClaimList
    plural: claims
    singular: claim
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.key
      name: Key
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.holders[0].namespace
      name: Namespace
      type: string
    - jsonPath: .spec.holders[0].name
      name: First Holder
      type: string
    - jsonPath: .spec.closing
      name: Closing
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Claim records which parents stand for one resource outside the
          cluster. Its name is a digest of its key.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ClaimSpec is all of a Claim's state, so that a restore brings
              it back.
            properties:
              closing:
                description: Closing is true while the last holder cleans up. Nobody
                  joins meanwhile.
                type: boolean
              holders:
                description: Holders are the parents that may use the resource.
                items:
                  description: ClaimHolder is one parent, as served by one controller.
                  properties:
                    apiVersion:
                      type: string
                    controller:
                      description: Controller is KIND/NAME.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                  required:
                  - apiVersion
                  - controller
                  - kind
                  - name
                  - uid
                  type: object
                maxItems: 1000
                type: array
              id:
                description: ID is random and lasts as long as the Claim, so that
                  a hook can tag what it creates.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: a Claim's id cannot change
                  rule: self == oldSelf
              key:
                description: Key names the outside resource.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: a Claim's key cannot change
                  rule: self == oldSelf
              mode:
                description: ClaimMode says how many parents may hold a Claim.
                enum:
                - exclusive
                - shared
                type: string
              restoredAt:
                description: RestoredAt is when a holder last came back from a backup.
                  For a while after it, missing holders keep their place.
                format: date-time
                pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
            required:
            - holders
            - id
            - key
            - mode
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
