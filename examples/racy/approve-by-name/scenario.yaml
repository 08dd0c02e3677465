description: List, then approve by name. A request that is swapped in between gets the approval.
build:
  - go build -o ${BIN}/approver .
programs:
  - name: approver
    command: ${BIN}/approver
    exits: [0]
setup:
  - apply:
      apiVersion: certificates.k8s.io/v1
      kind: CertificateSigningRequest
      metadata: {name: printer}
      spec:
        signerName: example.com/printers
        usages: [client auth]
        request: &request LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHUk1FVUNBUUF3RWpFUU1BNEdBMVVFQXd3SGNISnBiblJsY2pBcU1BVUdBeXRsY0FNaEFITUpyNDdqcUNkcQpka3BYcjZtb1lxWVR4U3ZDWTZZYUUzMXlYaXZESml6cW9BQXdCUVlESzJWd0EwRUErUG85QkpKWDcvY2xPdjhQCitiOU1DZnJ2Y21YNVROKzBjckhjTUpEN3lKbFI1YlJJRWJORDhCZlpLUFZ3alFPYlpJU09jb1RwUzZZSllVRksKZHE5cUR3PT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
rivals:
  - name: swap
    before: {resource: certificatesigningrequests}
    steps:
      - delete: {resource: certificatesigningrequests, name: printer}
      - apply:
          apiVersion: certificates.k8s.io/v1
          kind: CertificateSigningRequest
          metadata: {name: printer}
          spec: {signerName: example.com/payroll, usages: [client auth], request: *request}
always:
  - name: only printers are approved
    cel: |
      objects('certificatesigningrequests').all(r,
        r.spec.signerName == 'example.com/printers' || !has(r.status.conditions))
finally:
  - name: every printer is approved
    cel: |
      objects('certificatesigningrequests').all(r,
        r.spec.signerName != 'example.com/printers' || has(r.status.conditions))
