---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: bundles.fairlead.io
spec:
  group: fairlead.io
  names:
    categories:
    - fairlead
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.summary.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Bundle is a set of manifests that is kept applied on every cluster
          it selects.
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
            description: BundleSpec says what to deliver, and where.
            properties:
              adoptExisting:
                description: AdoptExisting takes over objects that someone else made.
                  They are then deleted like any other.
                type: boolean
              alsoDelete:
                description: AlsoDelete lists kinds that pruning and withdrawal would
                  otherwise spare.
                items:
                  description: SparedKind is a kind whose deletion takes data with
                    it.
                  enum:
                  - Namespace
                  - CustomResourceDefinition
                  - PersistentVolumeClaim
                  type: string
                type: array
                x-kubernetes-list-type: set
              clusterSelector:
                description: ClusterSelector picks clusters by their labels and facts.
                  The empty selector picks every cluster in reach.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'matchLabels or matchExpressions is empty, perhaps because
                    a value is missing: to select every cluster, write clusterSelector:
                    {}'
                  rule: (!has(self.matchLabels) || size(self.matchLabels) > 0) &&
                    (!has(self.matchExpressions) || size(self.matchExpressions) >
                    0)
              onSourceReplaced:
                default: Recreate
                description: |-
                  OnSourceReplaced says what happens to the objects of an earlier Bundle of this name: Recreate deletes them
                  first, Adopt updates them in place.
                enum:
                - Recreate
                - Adopt
                type: string
              resources:
                description: Resources are the manifests. One without a namespace
                  goes to "default", if its kind has namespaces.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 2500
                type: array
            required:
            - clusterSelector
            type: object
            x-kubernetes-validations:
            - message: 'resources is missing or has no value: to prune everything,
                write resources: []'
              rule: has(self.resources) || !has(oldSelf.resources)
          status:
            description: BundleStatus is a bounded roll-up over the selected clusters.
              The REST API has the detail.
            properties:
              conditions:
                description: Conditions holds Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  is about.
                format: int64
                type: integer
              problems:
                description: Problems groups failed and held clusters by cause, the
                  most common first.
                items:
                  description: BundleProblem is one cause of failure.
                  properties:
                    clusters:
                      description: Clusters names the first few of them.
                      items:
                        type: string
                      maxItems: 5
                      type: array
                    count:
                      description: Count is the number of clusters with this problem.
                      format: int32
                      type: integer
                    message:
                      description: Message names the step and the object.
                      type: string
                    reason:
                      description: Reason is the cause in one word.
                      type: string
                  required:
                  - clusters
                  - count
                  - message
                  - reason
                  type: object
                maxItems: 10
                type: array
              summary:
                description: Summary counts the selected clusters by state.
                properties:
                  clusters:
                    description: Clusters is the number of selected clusters, and
                      the sum of the other counts.
                    format: int32
                    type: integer
                  failed:
                    description: Failed clusters could not apply or delete something,
                      or have an object that failed.
                    format: int32
                    type: integer
                  held:
                    description: Held clusters keep earlier content until an edit
                      or a release.
                    format: int32
                    type: integer
                  progressing:
                    description: Progressing clusters are applying, or wait for an
                      object.
                    format: int32
                    type: integer
                  ready:
                    description: Ready clusters have every object applied and healthy.
                    format: int32
                    type: integer
                  unknown:
                    description: Unknown clusters have no connected agent.
                    format: int32
                    type: integer
                required:
                - clusters
                - failed
                - held
                - progressing
                - ready
                - unknown
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
