{{- if not .Values.existingSecret }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (include "runnel.name" .)).data }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "runnel.name" . }}
  labels: {{- include "runnel.labels" . | nindent 4 }}
  annotations:
    # The database outlives an uninstall, and cannot be read without its master key.
    helm.sh/resource-policy: keep
# A tool that renders the chart without asking the cluster would otherwise write new keys over these.
immutable: true
{{- if $earlier }}
data: {{ toJson $earlier }}
{{- else }}
data:
  master-key: {{ randBytes 32 | sha256sum | b64enc }}
  admin-password: {{ randAlphaNum 24 | b64enc }}
  database-password: {{ randAlphaNum 32 | b64enc }}
  metrics-token: {{ randAlphaNum 32 | b64enc }}
{{- end }}
{{- end }}
