---
apiVersion: v1
kind: Namespace
metadata:
  name: ml
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model-n1
  namespace: ml
spec:
  replicas: 1
  selector:
    matchLabels:
      app: model-n1
  template:
    metadata:
      labels:
        app: model-n1
    spec:
      containers:
        - image: x
          name: c
      nodeSelector:
        kubernetes.io/hostname: n1
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: model-n1
  namespace: ml
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app: model-n1
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train-n1
  namespace: ml
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app: train
    spec:
      containers:
        - image: x
          name: c
      nodeSelector:
        kubernetes.io/hostname: n1
      restartPolicy: Never
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model-n2
  namespace: ml
spec:
  replicas: 1
  selector:
    matchLabels:
      app: model-n2
  template:
    metadata:
      labels:
        app: model-n2
    spec:
      containers:
        - image: x
          name: c
      nodeSelector:
        kubernetes.io/hostname: n2
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: model-n2
  namespace: ml
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app: model-n2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train-n2
  namespace: ml
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app: train
    spec:
      containers:
        - image: x
          name: c
      nodeSelector:
        kubernetes.io/hostname: n2
      restartPolicy: Never
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model-n3
  namespace: ml
spec:
  replicas: 1
  selector:
    matchLabels:
      app: model-n3
  template:
    metadata:
      labels:
        app: model-n3
    spec:
      containers:
        - image: x
          name: c
      nodeSelector:
        kubernetes.io/hostname: n3
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: model-n3
  namespace: ml
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app: model-n3
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train-n3
  namespace: ml
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app: train
    spec:
      containers:
        - image: x
          name: c
      nodeSelector:
        kubernetes.io/hostname: n3
      restartPolicy: Never
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: ml
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - image: x
          name: c
