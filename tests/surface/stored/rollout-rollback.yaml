apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  annotations:
    deployments.informers/request: rollback 1 4d4be7938435
  creationTimestamp: '2026-12-25T12:59:16Z'
  generation: 3
  name: web
  namespace: shop
  resourceVersion: '385'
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
  answer:
    request: latest 722b49a9f963
    version: 3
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
  - lastTransitionTime: '2026-12-25T12:59:20Z'
    message: replication controller "web-3" is progressing
    observedGeneration: 3
    reason: ReplicationControllerUpdated
    status: 'True'
    type: Progressing
  details:
    causes:
    - type: Manual
    message: manual change
  latestVersion: 3
  observedGeneration: 3
  readyReplicas: 2
  replicas: 3
  selector: deploymentconfig=web
  unavailableReplicas: 1
  updatedReplicas: 1
