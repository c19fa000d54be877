{{- if .Values.diskAgent.enabled }}
{{- $labels := include "volumectl.labels" "disk-agent" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: volumectl-disk-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      serviceAccountName: volumectl-disk-agent
      priorityClassName: system-node-critical
      hostPID: true
      {{- include "volumectl.placement" (dict "root" . "values" .Values.diskAgent) | trim | nindent 6 }}
      containers:
      - name: agent
        image: {{ include "volumectl.image" (dict "root" . "image" .Values.image) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - manager
        - --controllers=disk-agent
        - --node-name=$(NODE_NAME)
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        {{- range .Values.diskAgent.include }}
        - {{ print "--disk-include=" . | quote }}
        {{- end }}
        {{- range .Values.diskAgent.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        {{- include "volumectl.probes" . | nindent 8 }}
        resources: {{- toYaml .Values.diskAgent.resources | nindent 10 }}
        securityContext:
          privileged: true
          runAsUser: 0
          readOnlyRootFilesystem: true
        terminationMessagePath: /termination-log
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: dev
          mountPath: /dev
        - name: links
          mountPath: /run/volumectl/disks
      volumes:
      - name: dev
        hostPath:
          path: /dev
          type: Directory
      - name: links
        hostPath:
          path: /run/volumectl/disks
          type: DirectoryOrCreate
{{- end }}
