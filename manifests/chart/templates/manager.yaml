{{- $labels := include "volumectl.labels" "manager" }}
{{- $off := list }}
{{- range $name, $isOn := .Values.controllers }}
{{- if not $isOn }}{{ $off = append $off (print "-" $name) }}{{ end }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: volumectl-manager
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      serviceAccountName: volumectl-manager
      {{- include "volumectl.placement" (dict "root" . "values" .Values) | trim | nindent 6 }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- $labels | nindent 12 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: manager
        image: {{ include "volumectl.image" (dict "root" . "image" .Values.image) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - manager
        - --leader-elect
        - --leader-election-id=volumectl
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        {{- if .Values.shareKeys }}
        - --share-keys
        {{- end }}
        {{- if .Values.usage.enabled }}
        - --collect-usage
        {{- end }}
        {{- if .Values.smb.image.repository }}
        - --smb-image={{ include "volumectl.image" (dict "root" . "image" .Values.smb.image) }}
        {{- end }}
        {{- if $off }}
        - --controllers=*,{{ join "," $off }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- include "volumectl.probes" . | nindent 8 }}
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: volumectl-manager
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: volumectl-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- $labels | nindent 4 }}
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
