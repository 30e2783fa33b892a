apiVersion: shop.example.com/v1
kind: WebApp
metadata: {name: shop}
spec: {image: "shop:2", configMap: settings}
