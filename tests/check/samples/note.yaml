apiVersion: planted.example.com/v1
kind: Note
metadata:
  name: memo
spec:
  text: first
  footer: bye
  draft: true
