---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stack-approval.stackyard.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A new Stack has no plan yet, and no one can guess the ID of its first.
      - {apiGroups: [pulumi.com], apiVersions: ["*"], resources: [stacks], operations: [UPDATE]}
  variables:
    - name: approved
      expression: object.metadata.?annotations[?'pulumi.com/approved-plan'].orValue('')
    - name: approves
      expression: variables.approved != '' && variables.approved != oldObject.metadata.?annotations[?'pulumi.com/approved-plan'].orValue('')
    - name: strength
      expression: "{'Never': 0, 'Destructive': 1, 'Always': 2}"
    - name: weakens
      expression: variables.strength[object.?spec.?approval.orValue('Never')] < variables.strength[oldObject.?spec.?approval.orValue('Never')]
    - name: mayApprove
      expression: authorizer.group('pulumi.com').resource('stacks').namespace(request.namespace).name(request.name).check('approve').allowed()
  validations:
    - expression: "!variables.approves || variables.mayApprove"
      reason: Forbidden
      message: approving a plan takes the verb approve on stacks.pulumi.com; ask someone who has it
    - expression: "!variables.weakens || variables.mayApprove"
      reason: Forbidden
      message: weakening spec.approval takes the verb approve on stacks.pulumi.com; ask someone who has it
