package: restapi
output: internal/restapi/zz_generated.go
generate: {models: true, std-http-server: true}
output-options:
  exclude-tags: [operations]
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  prefer-skip-optional-pointer-with-omitzero: true
compatibility: {always-prefix-enum-values: true}
