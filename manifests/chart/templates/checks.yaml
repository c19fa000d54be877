{{- /* Mistakes that a schema cannot see, and that would otherwise show only as a pod that never starts. */}}

{{- if not (has true (values .Values.controllers)) }}
{{- fail "every controller is off: turn one on under `controllers`. To stop the manager, set `replicas: 0` too" }}
{{- end }}
{{- if and .Values.usage.enabled (not (index .Values.controllers "node-collector")) }}
{{- fail "usage.enabled needs controllers.node-collector, which collects the usage" }}
{{- end }}
{{- if and .Values.smb.image.tag (not .Values.smb.image.repository) }}
{{- fail "smb.image.tag needs smb.image.repository" }}
{{- end }}

{{- /* The roles, the probes and the Service follow the values, and would not follow these flags. */}}
{{- $instead := dict
  "--controllers" "set `controllers`"
  "--collect-usage" "set `usage.enabled`"
  "--share-keys" "set `shareKeys`"
  "--namespace" "to split a cluster by namespace, use the kustomization"
  "--leader-elect" "the replicas always elect a leader"
  "--health-probe-bind-address" "the probes ask port 8081"
  "--metrics-bind-address" "the Service has port 8080"
  "--leader-election-namespace" "the Lease is in the release's namespace"
}}
{{- range concat (.Values.extraArgs | default list) (.Values.diskAgent.extraArgs | default list) }}
{{- $flag := splitList "=" . | first }}
{{- with get $instead $flag }}
{{- fail (printf "extraArgs cannot have %s: %s" $flag .) }}
{{- end }}
{{- end }}

{{- if .Values.diskAgent.enabled }}
{{- $label := "pod-security.kubernetes.io/enforce" }}
{{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" $label "privileged" }}
{{- if ne $level "privileged" }}
{{- fail (printf "the disk agent is a privileged pod, and its namespace enforces the level %s. Run: kubectl label --overwrite namespace %s %s=privileged" $level .Release.Namespace $label) }}
{{- end }}
{{- end }}

{{- /* --take-ownership would take the roles from under the pods that run there. */}}
{{- if and (ne .Release.Namespace "volumectl-system") .Release.IsInstall }}
{{- if lookup "apps/v1" "Deployment" "volumectl-system" "volumectl-manager" }}
{{- fail "volumectl already runs in the namespace volumectl-system: install there, or remove it first" }}
{{- end }}
{{- end }}
