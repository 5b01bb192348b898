---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu, namespace: ml}
spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu.nvidia.com}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: dra, namespace: ml}
spec:
  nodeName: n2
  resourceClaims: [{name: g, resourceClaimName: gpu}]
  containers: [{name: c, image: x, resources: {claims: [{name: g}]}}]
