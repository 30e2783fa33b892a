apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {THEME: light}
---
apiVersion: shop.example.com/v1
kind: WebApp
metadata: {name: shop}
spec: {image: "shop:1", configMap: settings, replicas: 2}
