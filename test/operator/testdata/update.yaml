# Enough of another project's CRD to hold any of its objects.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: updates.auto.pulumi.com
spec:
  group: auto.pulumi.com
  scope: Namespaced
  names: {kind: Update, plural: updates}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
