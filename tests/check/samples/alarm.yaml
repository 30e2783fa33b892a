apiVersion: planted.example.com/v2
kind: Alarm
metadata:
  name: wake
spec:
  hour: 7
  minute: 30
  zone: UTC
