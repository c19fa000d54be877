{{- $parts := dict "service-account" true "leader-election" true }}
{{- $parts = merge $parts (dict "share-keys" .Values.shareKeys "usage" .Values.usage.enabled "disk-agent" .Values.diskAgent.enabled) }}
{{- range $name, $isOn := merge $parts .Values.controllers }}
{{- if $isOn }}
{{- include "volumectl.generated" (dict "root" $ "path" (printf "files/rbac/%s.yaml" $name)) }}
{{- end }}
{{- end }}
