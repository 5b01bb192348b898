---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeatures.nfd.example.org
spec:
  group: nfd.example.org
  scope: Namespaced
  names: {kind: NodeFeature, plural: nodefeatures}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
