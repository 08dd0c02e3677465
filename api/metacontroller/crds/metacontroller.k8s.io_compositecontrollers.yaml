---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, compatible with Metacontroller
    controller-gen.kubebuilder.io/version: v0.22.0
  name: compositecontrollers.metacontroller.k8s.io
spec:
  group: metacontroller.k8s.io
  names:
    kind: CompositeController
    listKind: CompositeControllerList
    plural: compositecontrollers
    shortNames:
    - cc
    - cctl
    singular: compositecontroller
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CompositeController has a web hook decide the children and the
          status of each object of one custom kind.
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
            description: CompositeSpec describes a CompositeController.
            properties:
              childResources:
                description: ChildResources are the kinds that the hook's children
                  have.
                items:
                  description: ChildRule declares a kind of child.
                  properties:
                    apiVersion:
                      description: APIVersion is the group and version, as in a manifest.
                      type: string
                    resource:
                      description: Resource is the lower-case plural.
                      type: string
                    updateStrategy:
                      description: UpdateStrategy says what happens to a child that
                        differs from the hook's answer.
                      properties:
                        method:
                          description: Method is OnDelete unless set.
                          enum:
                          - OnDelete
                          - Recreate
                          - InPlace
                          - RollingRecreate
                          - RollingInPlace
                          type: string
                        statusChecks:
                          description: StatusChecks must pass on the updated children
                            before a rolling update goes on.
                          properties:
                            conditions:
                              items:
                                description: ConditionCheck requires a condition of
                                  that type and, where given, that status and reason.
                                properties:
                                  reason:
                                    type: string
                                  status:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              type: array
                          type: object
                      type: object
                  required:
                  - apiVersion
                  - resource
                  type: object
                type: array
              endpointConfigs:
                description: EndpointConfigs give connection settings, by host, to
                  web hooks that have none of their own.
                items:
                  description: EndpointConfig contains the connection settings for
                    one host.
                  properties:
                    authorization:
                      description: Authorization is a token to send. It excludes basicAuth.
                      properties:
                        secretRef:
                          description: KeyReference names one key of a Secret.
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                          - key
                          - name
                          - namespace
                          type: object
                        type:
                          default: Bearer
                          description: Type is the scheme of the Authorization header.
                            It cannot be Basic.
                          type: string
                      required:
                      - secretRef
                      type: object
                    basicAuth:
                      description: BasicAuth is a user name and password to send.
                      properties:
                        passwordKey:
                          default: password
                          type: string
                        secretRef:
                          description: Reference names a Secret or a ConfigMap.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                        usernameKey:
                          default: username
                          type: string
                      required:
                      - secretRef
                      type: object
                    caBundle:
                      description: CABundle replaces the system's roots.
                      properties:
                        configMapRef:
                          description: CAReference names the key that contains a CA
                            bundle.
                          properties:
                            key:
                              default: ca.crt
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                        inline:
                          type: string
                        secretRef:
                          description: CAReference names the key that contains a CA
                            bundle.
                          properties:
                            key:
                              default: ca.crt
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                      type: object
                    clientTLS:
                      description: ClientTLS is a certificate to present.
                      properties:
                        certKey:
                          default: tls.crt
                          type: string
                        privateKeyKey:
                          default: tls.key
                          type: string
                        secretRef:
                          description: Reference names a Secret or a ConfigMap.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                      required:
                      - secretRef
                      type: object
                    host:
                      description: Host is HOST or HOST:PORT.
                      type: string
                  required:
                  - host
                  type: object
                type: array
              generateSelector:
                description: GenerateSelector selects children by the label controller-uid,
                  and not by the parent's spec.selector.
                type: boolean
              hooks:
                description: Hooks are the web hooks to call.
                properties:
                  customize:
                    description: Customize names further objects to send to the other
                      two.
                    properties:
                      version:
                        default: v1
                        description: HookVersion is a version of the request and response
                          formats.
                        enum:
                        - v1
                        - v2
                        type: string
                      webhook:
                        description: Webhook says where and how a hook is called.
                        properties:
                          authorization:
                            description: Authorization is a token to send. It excludes
                              basicAuth.
                            properties:
                              secretRef:
                                description: KeyReference names one key of a Secret.
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - key
                                - name
                                - namespace
                                type: object
                              type:
                                default: Bearer
                                description: Type is the scheme of the Authorization
                                  header. It cannot be Basic.
                                type: string
                            required:
                            - secretRef
                            type: object
                          basicAuth:
                            description: BasicAuth is a user name and password to
                              send.
                            properties:
                              passwordKey:
                                default: password
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              usernameKey:
                                default: username
                                type: string
                            required:
                            - secretRef
                            type: object
                          caBundle:
                            description: CABundle replaces the system's roots.
                            properties:
                              configMapRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              inline:
                                type: string
                              secretRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            type: object
                          clientTLS:
                            description: ClientTLS is a certificate to present.
                            properties:
                              certKey:
                                default: tls.crt
                                type: string
                              privateKeyKey:
                                default: tls.key
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            required:
                            - secretRef
                            type: object
                          etag:
                            description: Etag lets the hook answer 304 in place of
                              repeating itself.
                            properties:
                              cacheCleanupSeconds:
                                description: CacheCleanupSeconds is accepted and not
                                  needed.
                                format: int32
                                type: integer
                              cacheTimeoutSeconds:
                                description: CacheTimeoutSeconds is how long an answer
                                  is kept. Without it, as long as its parent.
                                format: int32
                                type: integer
                              enabled:
                                type: boolean
                            type: object
                          path:
                            description: Path follows the service's port directly,
                              so it needs its leading slash.
                            type: string
                          responseUnMarshallMode:
                            description: ResponseUnMarshallMode strict refuses unknown
                              and duplicate keys. The default is loose for v1 and
                              strict for v2.
                            enum:
                            - loose
                            - strict
                            type: string
                          service:
                            description: Service, with path, is another way to give
                              the address.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                              port:
                                description: Port is 80 unless set.
                                format: int32
                                type: integer
                              protocol:
                                description: Protocol is http unless set.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                          timeout:
                            description: Timeout bounds the whole exchange. The default
                              is 10s.
                            format: duration
                            type: string
                          url:
                            description: URL is the hook's address. It wins over service
                              and path.
                            type: string
                        type: object
                    type: object
                  finalize:
                    description: Finalize replaces sync for a parent that is being
                      deleted or is no longer selected.
                    properties:
                      version:
                        default: v1
                        description: HookVersion is a version of the request and response
                          formats.
                        enum:
                        - v1
                        - v2
                        type: string
                      webhook:
                        description: Webhook says where and how a hook is called.
                        properties:
                          authorization:
                            description: Authorization is a token to send. It excludes
                              basicAuth.
                            properties:
                              secretRef:
                                description: KeyReference names one key of a Secret.
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - key
                                - name
                                - namespace
                                type: object
                              type:
                                default: Bearer
                                description: Type is the scheme of the Authorization
                                  header. It cannot be Basic.
                                type: string
                            required:
                            - secretRef
                            type: object
                          basicAuth:
                            description: BasicAuth is a user name and password to
                              send.
                            properties:
                              passwordKey:
                                default: password
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              usernameKey:
                                default: username
                                type: string
                            required:
                            - secretRef
                            type: object
                          caBundle:
                            description: CABundle replaces the system's roots.
                            properties:
                              configMapRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              inline:
                                type: string
                              secretRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            type: object
                          clientTLS:
                            description: ClientTLS is a certificate to present.
                            properties:
                              certKey:
                                default: tls.crt
                                type: string
                              privateKeyKey:
                                default: tls.key
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            required:
                            - secretRef
                            type: object
                          etag:
                            description: Etag lets the hook answer 304 in place of
                              repeating itself.
                            properties:
                              cacheCleanupSeconds:
                                description: CacheCleanupSeconds is accepted and not
                                  needed.
                                format: int32
                                type: integer
                              cacheTimeoutSeconds:
                                description: CacheTimeoutSeconds is how long an answer
                                  is kept. Without it, as long as its parent.
                                format: int32
                                type: integer
                              enabled:
                                type: boolean
                            type: object
                          path:
                            description: Path follows the service's port directly,
                              so it needs its leading slash.
                            type: string
                          responseUnMarshallMode:
                            description: ResponseUnMarshallMode strict refuses unknown
                              and duplicate keys. The default is loose for v1 and
                              strict for v2.
                            enum:
                            - loose
                            - strict
                            type: string
                          service:
                            description: Service, with path, is another way to give
                              the address.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                              port:
                                description: Port is 80 unless set.
                                format: int32
                                type: integer
                              protocol:
                                description: Protocol is http unless set.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                          timeout:
                            description: Timeout bounds the whole exchange. The default
                              is 10s.
                            format: duration
                            type: string
                          url:
                            description: URL is the hook's address. It wins over service
                              and path.
                            type: string
                        type: object
                    type: object
                  postUpdateChild:
                    description: PostUpdateChild is accepted and never called.
                    properties:
                      version:
                        default: v1
                        description: HookVersion is a version of the request and response
                          formats.
                        enum:
                        - v1
                        - v2
                        type: string
                      webhook:
                        description: Webhook says where and how a hook is called.
                        properties:
                          authorization:
                            description: Authorization is a token to send. It excludes
                              basicAuth.
                            properties:
                              secretRef:
                                description: KeyReference names one key of a Secret.
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - key
                                - name
                                - namespace
                                type: object
                              type:
                                default: Bearer
                                description: Type is the scheme of the Authorization
                                  header. It cannot be Basic.
                                type: string
                            required:
                            - secretRef
                            type: object
                          basicAuth:
                            description: BasicAuth is a user name and password to
                              send.
                            properties:
                              passwordKey:
                                default: password
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              usernameKey:
                                default: username
                                type: string
                            required:
                            - secretRef
                            type: object
                          caBundle:
                            description: CABundle replaces the system's roots.
                            properties:
                              configMapRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              inline:
                                type: string
                              secretRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            type: object
                          clientTLS:
                            description: ClientTLS is a certificate to present.
                            properties:
                              certKey:
                                default: tls.crt
                                type: string
                              privateKeyKey:
                                default: tls.key
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            required:
                            - secretRef
                            type: object
                          etag:
                            description: Etag lets the hook answer 304 in place of
                              repeating itself.
                            properties:
                              cacheCleanupSeconds:
                                description: CacheCleanupSeconds is accepted and not
                                  needed.
                                format: int32
                                type: integer
                              cacheTimeoutSeconds:
                                description: CacheTimeoutSeconds is how long an answer
                                  is kept. Without it, as long as its parent.
                                format: int32
                                type: integer
                              enabled:
                                type: boolean
                            type: object
                          path:
                            description: Path follows the service's port directly,
                              so it needs its leading slash.
                            type: string
                          responseUnMarshallMode:
                            description: ResponseUnMarshallMode strict refuses unknown
                              and duplicate keys. The default is loose for v1 and
                              strict for v2.
                            enum:
                            - loose
                            - strict
                            type: string
                          service:
                            description: Service, with path, is another way to give
                              the address.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                              port:
                                description: Port is 80 unless set.
                                format: int32
                                type: integer
                              protocol:
                                description: Protocol is http unless set.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                          timeout:
                            description: Timeout bounds the whole exchange. The default
                              is 10s.
                            format: duration
                            type: string
                          url:
                            description: URL is the hook's address. It wins over service
                              and path.
                            type: string
                        type: object
                    type: object
                  preUpdateChild:
                    description: PreUpdateChild is accepted and never called.
                    properties:
                      version:
                        default: v1
                        description: HookVersion is a version of the request and response
                          formats.
                        enum:
                        - v1
                        - v2
                        type: string
                      webhook:
                        description: Webhook says where and how a hook is called.
                        properties:
                          authorization:
                            description: Authorization is a token to send. It excludes
                              basicAuth.
                            properties:
                              secretRef:
                                description: KeyReference names one key of a Secret.
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - key
                                - name
                                - namespace
                                type: object
                              type:
                                default: Bearer
                                description: Type is the scheme of the Authorization
                                  header. It cannot be Basic.
                                type: string
                            required:
                            - secretRef
                            type: object
                          basicAuth:
                            description: BasicAuth is a user name and password to
                              send.
                            properties:
                              passwordKey:
                                default: password
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              usernameKey:
                                default: username
                                type: string
                            required:
                            - secretRef
                            type: object
                          caBundle:
                            description: CABundle replaces the system's roots.
                            properties:
                              configMapRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              inline:
                                type: string
                              secretRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            type: object
                          clientTLS:
                            description: ClientTLS is a certificate to present.
                            properties:
                              certKey:
                                default: tls.crt
                                type: string
                              privateKeyKey:
                                default: tls.key
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            required:
                            - secretRef
                            type: object
                          etag:
                            description: Etag lets the hook answer 304 in place of
                              repeating itself.
                            properties:
                              cacheCleanupSeconds:
                                description: CacheCleanupSeconds is accepted and not
                                  needed.
                                format: int32
                                type: integer
                              cacheTimeoutSeconds:
                                description: CacheTimeoutSeconds is how long an answer
                                  is kept. Without it, as long as its parent.
                                format: int32
                                type: integer
                              enabled:
                                type: boolean
                            type: object
                          path:
                            description: Path follows the service's port directly,
                              so it needs its leading slash.
                            type: string
                          responseUnMarshallMode:
                            description: ResponseUnMarshallMode strict refuses unknown
                              and duplicate keys. The default is loose for v1 and
                              strict for v2.
                            enum:
                            - loose
                            - strict
                            type: string
                          service:
                            description: Service, with path, is another way to give
                              the address.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                              port:
                                description: Port is 80 unless set.
                                format: int32
                                type: integer
                              protocol:
                                description: Protocol is http unless set.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                          timeout:
                            description: Timeout bounds the whole exchange. The default
                              is 10s.
                            format: duration
                            type: string
                          url:
                            description: URL is the hook's address. It wins over service
                              and path.
                            type: string
                        type: object
                    type: object
                  sync:
                    description: Sync is told what exists and answers what should.
                    properties:
                      version:
                        default: v1
                        description: HookVersion is a version of the request and response
                          formats.
                        enum:
                        - v1
                        - v2
                        type: string
                      webhook:
                        description: Webhook says where and how a hook is called.
                        properties:
                          authorization:
                            description: Authorization is a token to send. It excludes
                              basicAuth.
                            properties:
                              secretRef:
                                description: KeyReference names one key of a Secret.
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - key
                                - name
                                - namespace
                                type: object
                              type:
                                default: Bearer
                                description: Type is the scheme of the Authorization
                                  header. It cannot be Basic.
                                type: string
                            required:
                            - secretRef
                            type: object
                          basicAuth:
                            description: BasicAuth is a user name and password to
                              send.
                            properties:
                              passwordKey:
                                default: password
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              usernameKey:
                                default: username
                                type: string
                            required:
                            - secretRef
                            type: object
                          caBundle:
                            description: CABundle replaces the system's roots.
                            properties:
                              configMapRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              inline:
                                type: string
                              secretRef:
                                description: CAReference names the key that contains
                                  a CA bundle.
                                properties:
                                  key:
                                    default: ca.crt
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            type: object
                          clientTLS:
                            description: ClientTLS is a certificate to present.
                            properties:
                              certKey:
                                default: tls.crt
                                type: string
                              privateKeyKey:
                                default: tls.key
                                type: string
                              secretRef:
                                description: Reference names a Secret or a ConfigMap.
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                            required:
                            - secretRef
                            type: object
                          etag:
                            description: Etag lets the hook answer 304 in place of
                              repeating itself.
                            properties:
                              cacheCleanupSeconds:
                                description: CacheCleanupSeconds is accepted and not
                                  needed.
                                format: int32
                                type: integer
                              cacheTimeoutSeconds:
                                description: CacheTimeoutSeconds is how long an answer
                                  is kept. Without it, as long as its parent.
                                format: int32
                                type: integer
                              enabled:
                                type: boolean
                            type: object
                          path:
                            description: Path follows the service's port directly,
                              so it needs its leading slash.
                            type: string
                          responseUnMarshallMode:
                            description: ResponseUnMarshallMode strict refuses unknown
                              and duplicate keys. The default is loose for v1 and
                              strict for v2.
                            enum:
                            - loose
                            - strict
                            type: string
                          service:
                            description: Service, with path, is another way to give
                              the address.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                              port:
                                description: Port is 80 unless set.
                                format: int32
                                type: integer
                              protocol:
                                description: Protocol is http unless set.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                          timeout:
                            description: Timeout bounds the whole exchange. The default
                              is 10s.
                            format: duration
                            type: string
                          url:
                            description: URL is the hook's address. It wins over service
                              and path.
                            type: string
                        type: object
                    type: object
                type: object
              parentResource:
                description: ParentResource is a custom kind with the status subresource.
                properties:
                  apiVersion:
                    description: APIVersion is the group and version, as in a manifest.
                    type: string
                  ignoreStatusChanges:
                    description: IgnoreStatusChanges syncs an object only when its
                      generation, labels or annotations change, or it is deleted.
                    type: boolean
                  labelSelector:
                    description: LabelSelector narrows the objects. Without it all
                      are served.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
                  resource:
                    description: Resource is the lower-case plural.
                    type: string
                  revisionHistory:
                    description: RevisionHistory says which edits of a parent roll
                      out gradually.
                    properties:
                      fieldPaths:
                        description: FieldPaths are dot-separated paths. The default
                          is spec.
                        items:
                          type: string
                        type: array
                    type: object
                required:
                - apiVersion
                - resource
                type: object
              resyncPeriodSeconds:
                description: ResyncPeriodSeconds is how often each parent is synced
                  without a change. Values under 1 mean 1.
                format: int32
                type: integer
            required:
            - parentResource
            type: object
          status:
            description: 'NoStatus is empty: a controller reports through Events.'
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
