apiVersion: v1
kind: ConfigMap
metadata:
  name: theme
data:
  colour: green
---
apiVersion: planted.example.com/v1
kind: Note
metadata:
  name: memo
spec:
  text: first
