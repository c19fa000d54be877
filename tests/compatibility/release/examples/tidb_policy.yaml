# Goes with tidb_labels.py, which stamps the tidb.pingcap.com labels on the pods.
apiVersion: volumectl.io/v1alpha1
kind: MetadataPolicy
metadata:
  name: tidb
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tidb-cluster
  labels:
    - app.kubernetes.io/component
    - tidb.pingcap.com/*
