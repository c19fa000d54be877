apiVersion: example.com/v1
kind: Website
metadata:
  name: blog
spec:
  host: blog.example.com
  configMap: pages
