apiVersion: stored.example.com/v1
kind: Backup
metadata:
  annotations:
    kept.informers/v2: eJyVls9u2zAMxt/FxyHAxD8Spd72DrsVPUgiBRTrkgJpB2xF3n1OrWLRsAGWc3BA8aMpfj/FeVvOZsflbvm0HJb2aE96Xu7elvOz1ff7Pxdf7Pn81+rji31fY/f37vA/ldXTcfv6Iz+92nLnLpfLw+Ee9itgU+B+BW4K2q+gTcH7Fbwp/H6F3xRhvyJsCtmvkE0R9yvipkj7Fak7OGE6fLg+Y3v3HSaMh+48TFgP3XuYMB+6+zBhP3T/YQIA6ATABALQGYAJCKBTABMYQOcAJzjAzgFOcIAf53/mB6BzgBMcYOcAJzjAzgFOcICdA5zgADsHOMEBdg5wggPsHOAEB9g5oAkOqHNAExxQ54AmOKCPN8HMq6BzQBMcUOeAJjigzgFNcECdA5rggDoHNMEBdQ5oggN65+DhsJxeX54ej3b9Y/C2HPP3dW1BcRCraQiWlsvhT7zU4Jyn6DTfxltwWdlcrQC38RBZgkVFkSGfc9aQfBRhvo07dhQ5W6BGt/GcNGbPxCR6G5fWYvIhKshQB1CKR+KkJEM+4lolV8Uy5Cutu80NCjQc+okpl2BUtfqhjktuLSMauQ35ELIgORByQ/5aWDm5BFyG+XAyzuK45mE+FkINqOun2jBny8UpB/Bt6AdEkUmxtTDua+1yHZHXbMM8k3duXUsN4tBnpoA5NfIlDj5y4kpVKHEc6jNIYGWx1f/buC+uQluf4tvQfw1JWtFacxh8LCTmAGnd9tBPRKc1U3Gm9TZOmEKpKgR56AfBK3D1gH7oX678RC4N8zAHE7SSnEJMNs5fMwoFSDr4tU7Bl1K8Tzb0YyVaVVVXdXhui1cQm6jJcI4gthBNpLEN+TVXUI7krYbBFyBqTN4lHeKFS8mq0SGu3D5cDsuv09FuTvny5fyYP389fft5Wi7X6zd268sg
  creationTimestamp: '2026-12-30T00:13:56Z'
  generation: 1
  name: long
  namespace: shop
  resourceVersion: '206'
  uid: 92418b3a-eedd-4d32-89bc-93598a2186e0
spec:
  cron: 0 3 * * *
  steps:
  - name: step-0
  - name: step-1
  - name: step-2
  - name: step-3
  - name: step-4
  - name: step-5
  - name: step-6
  - name: step-7
  - name: step-8
  - name: step-9
  - name: step-10
  - name: step-11
  - name: step-12
  - name: step-13
  - name: step-14
  - name: step-15
  - name: step-16
  - name: step-17
  - name: step-18
  - name: step-19
  - name: step-20
  - name: step-21
  - name: step-22
  - name: step-23
  - name: step-24
  - name: step-25
  - name: step-26
  - name: step-27
  - name: step-28
  - name: step-29
  - name: step-30
  - name: step-31
  - name: step-32
  - name: step-33
  - name: step-34
  - name: step-35
  - name: step-36
  - name: step-37
  - name: step-38
  - name: step-39
---
apiVersion: stored.example.com/v2
kind: Backup
metadata:
  annotations:
    kept.informers/v1: '{"seen":"*","fields":{"spec":{"seen":"*","fields":{"cron":{"seen":"1661004baa87","value":"0
      3 * * SUN"},"steps":{"seen":"*","items":[[0,{"seen":"*","fields":{"command":{"value":"pg_dump"}}}]],"outlines":[{"name":"34d513287375"}]}}}}}'
  creationTimestamp: '2026-12-30T00:13:56Z'
  generation: 1
  name: short
  namespace: shop
  resourceVersion: '207'
  uid: 528caf77-c177-4072-bd06-4de0ff066ee2
spec:
  hour: '3'
  minute: '0'
  steps:
  - name: dump
