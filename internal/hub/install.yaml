apiVersion: v1
kind: Namespace
metadata:
  name: fairlead-system
---
# The REST API's rule for entering a Tenant, for callers who use kubectl.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fairlead-use-tenant
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [fairlead.io]
        apiVersions: ["*"]
        resources: [clusters]
        operations: [CREATE, UPDATE]
  variables:
    - name: tenant
      expression: object.?spec.?tenant.orValue('')
  validations:
    # An empty name asks about all Tenants.
    - expression: >-
        oldObject != null && oldObject.?spec.?tenant.orValue('') == variables.tenant ||
        authorizer.group('fairlead.io').resource('tenants').name(variables.tenant).check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        variables.tenant == '' ? 'a Cluster with no tenant needs the verb use on all Tenants' :
        'putting a Cluster into Tenant ' + string(variables.tenant) + ' needs the verb use on that Tenant'
    # The hub moves an imported Cluster into its source's Tenant, so a forged origin would be a way in.
    - expression: >-
        object.?spec.?origin == (oldObject == null ? optional.none() : oldObject.?spec.?origin) ||
        authorizer.group('fairlead.io').resource('tenants').check('use').allowed()
      reason: Forbidden
      message: spec.origin is the hub's to write, and changing it needs the verb use on all Tenants
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fairlead-use-tenant
spec:
  policyName: fairlead-use-tenant
  validationActions: [Deny]
