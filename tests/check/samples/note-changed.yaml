apiVersion: planted.example.com/v1
kind: Note
metadata:
  name: memo
spec:
  text: second
