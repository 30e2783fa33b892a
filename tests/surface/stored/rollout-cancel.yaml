apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  creationTimestamp: '2026-12-25T12:59:16Z'
  generation: 3
  name: web
  namespace: shop
  resourceVersion: '312'
  uid: 98334628-2844-4830-9858-d26fa915ee1b
spec:
  minReadySeconds: 0
  paused: false
  replicas: 2
  revisionHistoryLimit: 10
  strategy:
    rollingParams:
      updatePeriodSeconds: 0
    type: Rolling
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - image: never-ready:1
        name: main
  test: false
  triggers:
  - type: ConfigChange
  - imageChangeParams:
      automatic: true
      containerNames:
      - main
      from:
        kind: ImageStreamTag
        name: app:latest
      lastTriggeredImage: never-ready:1
    type: ImageChange
status:
  availableReplicas: 2
  conditions:
  - lastTransitionTime: '2026-12-25T12:59:17Z'
    message: ''
    observedGeneration: 3
    reason: MinimumReplicasAvailable
    status: 'True'
    type: Available
  - lastTransitionTime: '2026-12-25T12:59:16Z'
    message: ''
    observedGeneration: 3
    reason: Valid
    status: 'True'
    type: Valid
  - lastTransitionTime: '2026-12-25T12:59:16Z'
    message: ''
    observedGeneration: 3
    reason: ImagesResolved
    status: 'True'
    type: ImagesResolved
  - lastTransitionTime: '2026-12-25T12:59:17Z'
    message: replication controller "web-2" is progressing
    observedGeneration: 3
    reason: ReplicationControllerUpdated
    status: 'True'
    type: Progressing
  details:
    causes:
    - imageTrigger:
        from:
          kind: DockerImage
          name: never-ready:1
      type: ImageChange
    message: image change
  latestVersion: 2
  observedGeneration: 2
  readyReplicas: 2
  replicas: 2
  selector: deploymentconfig=web
  unavailableReplicas: 1
  updatedReplicas: 0
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata:
  creationTimestamp: '2026-12-25T12:59:16Z'
  generation: 2
  name: app
  namespace: shop
  resourceVersion: '299'
  uid: 29d97fb2-d8f9-4870-b5ca-79ce3b1077be
spec:
  tags:
  - from:
      kind: DockerImage
      name: never-ready:1
    importPolicy:
      insecure: false
      scheduled: false
    name: latest
    reference: false
status:
  tags:
  - items:
    - created: '2026-12-25T12:59:17Z'
      dockerImageReference: never-ready:1
      image: ''
      source: never-ready:1
    - created: '2026-12-25T12:59:16Z'
      dockerImageReference: app:1
      image: ''
      source: app:1
    tag: latest
---
apiVersion: v1
kind: ReplicationController
metadata:
  annotations:
    openshift.io/deployment-config.latest-version: '1'
    openshift.io/deployment-config.name: web
    openshift.io/deployment.phase: Complete
    openshift.io/deployment.status-reason: config change
    openshift.io/encoded-deployment-config: '{"apiVersion":"apps.openshift.io/v1","kind":"DeploymentConfig","metadata":{"name":"web","namespace":"shop"},"spec":{"replicas":2,"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"app:1","name":"main"}]}},"triggers":[{"type":"ConfigChange"},{"type":"ImageChange","imageChangeParams":{"automatic":true,"containerNames":["main"],"from":{"kind":"ImageStreamTag","name":"app:latest"},"lastTriggeredImage":"app:1"}}],"strategy":{"type":"Rolling","rollingParams":{"updatePeriodSeconds":0}},"minReadySeconds":0,"revisionHistoryLimit":10,"paused":false,"test":false},"status":{"latestVersion":1,"details":{"message":"config
      change","causes":[{"type":"ConfigChange"}]}}}'
  creationTimestamp: '2026-12-25T12:59:16Z'
  generation: 2
  labels:
    openshift.io/deployment-config.name: web
  name: web-1
  namespace: shop
  ownerReferences:
  - apiVersion: apps.openshift.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: DeploymentConfig
    name: web
    uid: 98334628-2844-4830-9858-d26fa915ee1b
  resourceVersion: '295'
  uid: 4a228ba7-92ff-4528-9117-1365c7d4448b
spec:
  replicas: 2
  selector:
    app: web
    deployment: web-1
    deploymentconfig: web
  template:
    metadata:
      annotations:
        openshift.io/deployment-config.latest-version: '1'
        openshift.io/deployment-config.name: web
        openshift.io/deployment.name: web-1
      labels:
        app: web
        deployment: web-1
        deploymentconfig: web
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: main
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
  fullyLabeledReplicas: 2
  observedGeneration: 2
  readyReplicas: 2
  replicas: 2
---
apiVersion: v1
kind: ReplicationController
metadata:
  annotations:
    deployments.informers/progress: '{"step":"roll","started":1798203557.526,"progressed":1798203557.558,"grew":1798203557.558,"best":-2}'
    kubectl.kubernetes.io/desired-replicas: '2'
    openshift.io/deployment-config.latest-version: '2'
    openshift.io/deployment-config.name: web
    openshift.io/deployment.cancelled: 'true'
    openshift.io/deployment.phase: Running
    openshift.io/deployment.status-reason: image change
    openshift.io/encoded-deployment-config: '{"apiVersion":"apps.openshift.io/v1","kind":"DeploymentConfig","metadata":{"name":"web","namespace":"shop"},"spec":{"replicas":2,"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"never-ready:1","name":"main"}]}},"triggers":[{"type":"ConfigChange"},{"type":"ImageChange","imageChangeParams":{"automatic":true,"containerNames":["main"],"from":{"kind":"ImageStreamTag","name":"app:latest"},"lastTriggeredImage":"never-ready:1"}}],"strategy":{"type":"Rolling","rollingParams":{"updatePeriodSeconds":0}},"minReadySeconds":0,"revisionHistoryLimit":10,"paused":false,"test":false},"status":{"latestVersion":2,"details":{"message":"image
      change","causes":[{"type":"ImageChange","imageTrigger":{"from":{"kind":"DockerImage","name":"never-ready:1"}}}]}}}'
  creationTimestamp: '2026-12-25T12:59:17Z'
  generation: 2
  labels:
    openshift.io/deployment-config.name: web
  name: web-2
  namespace: shop
  ownerReferences:
  - apiVersion: apps.openshift.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: DeploymentConfig
    name: web
    uid: 98334628-2844-4830-9858-d26fa915ee1b
  resourceVersion: '319'
  uid: 6b0b9729-309a-4902-9358-58e3fbd2b994
spec:
  replicas: 1
  selector:
    app: web
    deployment: web-2
    deploymentconfig: web
  template:
    metadata:
      annotations:
        openshift.io/deployment-config.latest-version: '2'
        openshift.io/deployment-config.name: web
        openshift.io/deployment.name: web-2
      labels:
        app: web
        deployment: web-2
        deploymentconfig: web
    spec:
      containers:
      - image: never-ready:1
        imagePullPolicy: IfNotPresent
        name: main
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  fullyLabeledReplicas: 1
  observedGeneration: 2
  replicas: 1
