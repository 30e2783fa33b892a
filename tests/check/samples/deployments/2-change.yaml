apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: web}
spec:
  tags:
    - name: stable
      from: {kind: DockerImage, name: "registry.example.com/web:2"}
