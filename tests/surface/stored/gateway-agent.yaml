apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {}
  labels:
    gateway.informers/agent: edge-nginx
    gateway.networking.k8s.io/gateway-name: edge
  name: edge-nginx
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      gateway.informers/agent: edge-nginx
  template:
    metadata:
      annotations:
        gateway.informers/ca: a certificate
      labels:
        gateway.informers/agent: edge-nginx
        gateway.networking.k8s.io/gateway-name: edge
    spec:
      containers:
      - args:
        - --gateway=shop/edge
        - --control-plane=https://informers-gateway.informers-gateway.svc:8443
        - --ca-file=/var/run/gateway/ca.crt
        - --token-file=/var/run/gateway/token
        - --state-dir=/var/lib/gateway
        - --listen=:9113
        command:
        - informers-examples
        - gateway
        - agent
        image: localhost/informers-gateway:latest
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            exec:
              command:
              - sleep
              - '5'
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
        name: agent
        ports:
        - containerPort: 9113
          name: metrics
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 2
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /var/lib/gateway
          name: state
        - mountPath: /var/run/gateway
          name: credentials
          readOnly: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
        sysctls:
        - name: net.ipv4.ip_unprivileged_port_start
          value: '0'
      serviceAccountName: edge-nginx
      terminationGracePeriodSeconds: 30
      volumes:
      - emptyDir:
          medium: Memory
        name: state
      - name: credentials
        projected:
          sources:
          - serviceAccountToken:
              audience: informers-gateway
              path: token
          - downwardAPI:
              items:
              - fieldRef:
                  fieldPath: metadata.annotations['gateway.informers/ca']
                path: ca.crt
---
apiVersion: v1
kind: Service
metadata:
  annotations: {}
  labels:
    gateway.informers/agent: edge-nginx
    gateway.networking.k8s.io/gateway-name: edge
  name: edge-nginx
  namespace: shop
spec:
  ports:
  - name: port-443
    port: 443
    protocol: TCP
  selector:
    gateway.informers/agent: edge-nginx
  type: LoadBalancer
