---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stack-approval.stackyard.dev
spec:
  policyName: stack-approval.stackyard.dev
  validationActions: [Deny]
