{{/* What every object's name starts with. Short enough for a StatefulSet's labels. */}}
{{- define "runnel.name" -}}
{{ ternary .Release.Name (printf "%s-runnel" .Release.Name) (contains "runnel" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "runnel.secret" -}}
{{ .Values.existingSecret | default (include "runnel.name" .) }}
{{- end }}

{{- define "runnel.repository" -}}
{{ required "set image.repository to where you pushed Runnel's image" .Values.image.repository }}
{{- end }}

{{- define "runnel.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "runnel.publicUrl" -}}
{{- if .Values.publicUrl -}}
{{ .Values.publicUrl }}
{{- else if .Values.ingress.enabled -}}
{{ ternary "http" "https" (empty .Values.ingress.tlsSecretName) }}://{{ .Values.ingress.host }}
{{- else -}}
http://{{ include "runnel.name" . }}-gateway.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}
{{- end }}

{{/* The labels of the whole release. A pod and its selectors add app.kubernetes.io/component. */}}
{{- define "runnel.labels" -}}
app.kubernetes.io/name: runnel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list of the root and a component. */}}
{{- define "runnel.component" -}}
{{ include "runnel.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* What the specs of all pods share. */}}
{{- define "runnel.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "runnel.unprivileged" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
