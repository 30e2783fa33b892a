apiVersion: databases.example.com/v1
kind: Database
metadata: {name: orders}
spec: {dropOnDelete: true}
