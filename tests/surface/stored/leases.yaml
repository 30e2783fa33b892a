apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    leases.informers/shards: '2'
  creationTimestamp: '2026-12-25T12:59:12Z'
  labels:
    leases.informers/group: operator
    leases.informers/role: leader
  name: operator
  namespace: shop
  resourceVersion: '247'
  uid: 7db45738-0575-4879-aa00-080d02e3f7d1
spec:
  acquireTime: '2026-12-25T12:59:12.036319Z'
  holderIdentity: operator-0_55a2e54b-5342-4ac8-94bc-6274a9bb038b
  leaseDurationSeconds: 15
  leaseTransitions: 0
  renewTime: '2026-12-25T12:59:12.036262Z'
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    leases.informers/shards: '2'
  creationTimestamp: '2026-12-25T12:59:12Z'
  labels:
    leases.informers/group: operator
    leases.informers/role: member
  name: operator-member-55a2e54b53424ac8
  namespace: shop
  resourceVersion: '248'
  uid: 12c11b15-30c5-43cc-a846-6513f7d7eb5a
spec:
  acquireTime: '2026-12-25T12:59:12.048450Z'
  holderIdentity: operator-0_55a2e54b-5342-4ac8-94bc-6274a9bb038b
  leaseDurationSeconds: 15
  leaseTransitions: 0
  renewTime: '2026-12-25T12:59:12.048375Z'
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    leases.informers/shards: '2'
  creationTimestamp: '2026-12-25T12:59:12Z'
  labels:
    leases.informers/group: operator
    leases.informers/role: shard
  name: operator-shard-0-of-2
  namespace: shop
  resourceVersion: '250'
  uid: 8db7d36a-b180-4d25-adeb-14a783a8cfed
spec:
  acquireTime: '2026-12-25T12:59:12.055650Z'
  holderIdentity: operator-0_55a2e54b-5342-4ac8-94bc-6274a9bb038b
  leaseDurationSeconds: 15
  leaseTransitions: 0
  renewTime: '2026-12-25T12:59:12.055607Z'
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    leases.informers/shards: '2'
  creationTimestamp: '2026-12-25T12:59:12Z'
  labels:
    leases.informers/group: operator
    leases.informers/role: shard
  name: operator-shard-1-of-2
  namespace: shop
  resourceVersion: '249'
  uid: c3015698-3eed-4821-9c7b-fc50e2544073
spec:
  acquireTime: '2026-12-25T12:59:12.056273Z'
  holderIdentity: operator-0_55a2e54b-5342-4ac8-94bc-6274a9bb038b
  leaseDurationSeconds: 15
  leaseTransitions: 0
  renewTime: '2026-12-25T12:59:12.056247Z'
