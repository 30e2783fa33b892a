apiVersion: shop.example.com/v1
kind: WebApp
metadata:
  creationTimestamp: '2026-12-25T12:59:11Z'
  finalizers:
  - finalizers.informers/webapp
  generation: 1
  name: front
  namespace: shop
  resourceVersion: '245'
  uid: d110f5ba-8500-45a7-b218-dd1dea2d8173
spec:
  configMap: settings
  image: shop:1
  replicas: 2
status:
  conditions:
  - lastTransitionTime: '2026-12-25T12:59:11Z'
    message: ''
    observedGeneration: 1
    reason: Reconciled
    status: 'True'
    type: Ready
  observedGeneration: 1
  readyReplicas: 2
---
apiVersion: v1
data:
  THEME: dark
kind: ConfigMap
metadata:
  creationTimestamp: '2026-12-25T12:59:09Z'
  name: settings
  namespace: shop
  resourceVersion: '216'
  uid: a0f30e66-0348-4c3a-bd72-4dab2cc32857
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    applied.informers/webapp: 44f644e51c599facd6e296b0389eac0c
    deployment.kubernetes.io/revision: '1'
  creationTimestamp: '2026-12-25T12:59:11Z'
  generation: 1
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:applied.informers/webapp: {}
        f:ownerReferences:
          k:{"uid":"d110f5ba-8500-45a7-b218-dd1dea2d8173"}: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:annotations:
              f:shop.example.com/config: {}
            f:labels:
              f:shop.example.com/webapp: {}
          f:spec:
            f:containers:
              k:{"name":"web"}:
                .: {}
                f:envFrom: {}
                f:image: {}
                f:name: {}
    manager: webapp
    operation: Apply
    time: '2026-12-25T12:59:11Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:deployment.kubernetes.io/revision: {}
      f:status:
        f:availableReplicas: {}
        f:conditions:
          .: {}
          k:{"type":"Available"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:readyReplicas: {}
        f:replicas: {}
        f:updatedReplicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-25T12:59:11Z'
  name: front
  namespace: shop
  ownerReferences:
  - apiVersion: shop.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: WebApp
    name: front
    uid: d110f5ba-8500-45a7-b218-dd1dea2d8173
  resourceVersion: '243'
  uid: 0323fbbc-2545-4b43-b156-c61dbd9b4797
spec:
  progressDeadlineSeconds: 600
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      shop.example.com/webapp: front
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      annotations:
        shop.example.com/config: 2212a74f6f0fb8b4ab083e93972cba8027759b0852074a78d8a5220124726ea9
      labels:
        shop.example.com/webapp: front
    spec:
      containers:
      - envFrom:
        - configMapRef:
            name: settings
        image: shop:1
        imagePullPolicy: IfNotPresent
        name: web
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  availableReplicas: 2
  conditions:
  - lastTransitionTime: '2026-12-25T12:59:11Z'
    lastUpdateTime: '2026-12-25T12:59:11Z'
    message: Deployment has minimum availability.
    reason: MinimumReplicasAvailable
    status: 'True'
    type: Available
  - lastTransitionTime: '2026-12-25T12:59:11Z'
    lastUpdateTime: '2026-12-25T12:59:11Z'
    message: ReplicaSet "front-5548dd78c8" has successfully progressed.
    reason: NewReplicaSetAvailable
    status: 'True'
    type: Progressing
  observedGeneration: 1
  readyReplicas: 2
  replicas: 2
  updatedReplicas: 2
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    applied.informers/webapp: 78dc6bd8b12ac01fbca5ccb178194751
  creationTimestamp: '2026-12-25T12:59:11Z'
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:applied.informers/webapp: {}
        f:ownerReferences:
          k:{"uid":"d110f5ba-8500-45a7-b218-dd1dea2d8173"}: {}
      f:spec:
        f:ports:
          k:{"port":80,"protocol":"TCP"}:
            .: {}
            f:port: {}
            f:targetPort: {}
        f:selector: {}
    manager: webapp
    operation: Apply
    time: '2026-12-25T12:59:11Z'
  name: front
  namespace: shop
  ownerReferences:
  - apiVersion: shop.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: WebApp
    name: front
    uid: d110f5ba-8500-45a7-b218-dd1dea2d8173
  resourceVersion: '220'
  uid: 01d6e900-3955-430b-b33a-db520956742d
spec:
  clusterIP: 10.96.248.142
  clusterIPs:
  - 10.96.248.142
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    shop.example.com/webapp: front
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
