{{/*
Objects have the names and labels that the kustomization gives them, whatever the release is called. So
an installation can move to the chart in place, and Helm refuses a second release in one cluster.
*/}}
{{- define "volumectl.labels" -}}
app.kubernetes.io/name: volumectl
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "volumectl.image" -}}
{{ .image.repository }}:{{ .image.tag | default .root.Chart.AppVersion }}
{{- end }}

{{/* The objects of a file that manifests/generate.py wrote, in the release's namespace and with more labels. */}}
{{- define "volumectl.generated" -}}
{{- $namespace := .root.Release.Namespace }}
{{- range .root.Files.Get .path | required (print .path " is missing: run `make manifests`") | fromYamlArray }}
{{- range append (.subjects | default list) .metadata }}
{{- if .namespace }}{{ $_ := set . "namespace" $namespace }}{{ end }}
{{- end }}
{{- if $.labels }}{{ $_ := set .metadata "labels" (merge (dict) .metadata.labels $.labels) }}{{ end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Where a pod may run, and how it gets its image. */}}
{{- define "volumectl.placement" -}}
{{- $spec := dict "imagePullSecrets" .root.Values.imagePullSecrets }}
{{- $spec = merge $spec (pick .values "nodeSelector" "tolerations") }}
{{- range $name, $value := $spec }}
{{- if $value }}
{{ dict $name $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "volumectl.probes" -}}
ports:
- name: metrics
  containerPort: 8080
- name: probes
  containerPort: 8081
startupProbe:
  httpGet: {path: /healthz, port: probes}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: probes}
  periodSeconds: 2
  timeoutSeconds: 5
{{- end }}
