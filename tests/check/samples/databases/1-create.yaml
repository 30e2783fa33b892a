apiVersion: v1
kind: Namespace
metadata:
  name: reports
  annotations: {databases.example.com/accept-from: default}
---
apiVersion: databases.example.com/v1
kind: Database
metadata: {name: orders}
spec: {copyTo: reports, dropOnDelete: true}
