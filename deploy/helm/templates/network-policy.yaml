{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "runnel.name" . }}
  labels: {{- include "runnel.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "runnel.labels" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [gateway]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "runnel.labels" . | nindent 14 }}
        {{- range .Values.networkPolicy.alsoFrom }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
