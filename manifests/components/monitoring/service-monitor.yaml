apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: volumectl
  namespace: volumectl-system
  labels:
    app.kubernetes.io/name: volumectl
spec:
  # This makes job="volumectl", which the alerts and the dashboard select.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: volumectl
      app.kubernetes.io/component: manager
  endpoints:
  - port: metrics
    interval: 30s
    # A claim's namespace must not give way to that of the manager's pod.
    honorLabels: true
    relabelings:
    - action: replace
      sourceLabels:
      - __meta_kubernetes_pod_name
      targetLabel: instance
