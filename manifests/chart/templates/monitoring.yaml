{{- if .Values.monitoring.enabled }}
{{- include "volumectl.generated" (dict "root" . "path" "files/monitoring.yaml" "labels" .Values.monitoring.labels) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: volumectl-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: volumectl
    grafana_dashboard: "1"
data:
  volumectl.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
