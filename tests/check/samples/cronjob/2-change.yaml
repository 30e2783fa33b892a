apiVersion: schedules.example.com/v2
kind: CronJob
metadata: {name: report}
spec:
  task: {image: "report:1"}
  schedule: {minute: "*"}
