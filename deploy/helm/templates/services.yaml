{{- $name := include "runnel.name" . }}
{{- $image := printf "%s:%s" (include "runnel.repository" .) (include "runnel.tag" .) }}
{{- $external := .Values.database.external }}
{{- $settings := dict "RUNNEL_PUBLIC_URL" (include "runnel.publicUrl" .) "RUNNEL_LISTEN" "0.0.0.0:8080" "RUNNEL_MASTER_KEY_FILE" "/etc/runnel/master-key" }}
{{- range list "planner" "provisioner" "deployer" }}
{{- $_ := set $settings (printf "RUNNEL_%s_URL" (upper .)) (printf "http://%s-%s:8080" $name .) }}
{{- end }}
{{- range $variable, $value := .Values.settings }}
{{- if or (hasKey $settings $variable) (has $variable (list "DATABASE_URL" "RUNNEL_ADMIN_PASSWORD" "RUNNEL_METRICS_TOKEN" "RUNNEL_TLS_CERTIFICATE" "RUNNEL_TLS_KEY")) }}
{{- fail (printf "settings.%s cannot be set: the chart has values of its own for addresses, TLS and secrets" $variable) }}
{{- end }}
{{- /* Helm reads every number as a float, which it would print with an exponent. */}}
{{- $_ := set $settings $variable (ternary (int64 $value) $value (kindIs "float64" $value) | toString) }}
{{- end }}

{{- range $service := list "gateway" "planner" "provisioner" "deployer" }}
{{- $values := get $.Values $service }}
{{- $labels := include "runnel.component" (list $ $service) }}
{{- $isGateway := eq $service "gateway" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $service }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "runnel.pod" $ | nindent 6 }}
      # The pause before the stop, the wait for scripts, and the time for requests.
      terminationGracePeriodSeconds: {{ add 20 (get $settings "RUNNEL_STOP_SECONDS" | default 45) }}
      {{- if eq $service "deployer" }}
      # So that the pod's first process reaps what a cancelled playbook leaves.
      shareProcessNamespace: true
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      {{- if not $external.secretName }}
      # A service exits if its database is not there at its start, and Kubernetes would wait ever longer to retry.
      initContainers:
        - name: await-database
          image: {{ $image | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [sh, -c, "until pg_isready --host {{ $name }}-database; do sleep 2; done"]
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "runnel.unprivileged" $ | nindent 12 }}
      {{- end }}
      containers:
        - name: {{ $service }}
          image: {{ $image | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, {{ $service }}]
          env:
            {{- range $variable, $value := $settings }}
            - {name: {{ quote $variable }}, value: {{ quote $value }}}
            {{- end }}
            {{- if $external.secretName }}
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote $external.secretName }}, key: {{ quote $external.secretKey }}}
            {{- else }}
            - {name: DATABASE_URL, value: "postgres://runnel@{{ $name }}-database/runnel"}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "runnel.secret" $ }}, key: database-password}
            {{- end }}
            {{- if $isGateway }}
            - name: RUNNEL_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "runnel.secret" $ }}, key: admin-password}
            - name: RUNNEL_METRICS_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ $.Values.metrics.secretName | default (include "runnel.secret" $) | quote }}
                  key: {{ quote $.Values.metrics.secretKey }}
                  # The release's own Secret need not have the key. The gateway then shows no metrics.
                  optional: {{ empty $.Values.metrics.secretName }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # A migration may take minutes.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Requests keep coming until every node has heard that this pod is leaving.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson $values.resources }}
          securityContext:
            {{- include "runnel.unprivileged" $ | nindent 12 }}
            {{- if ($values.confinement).enabled }}
            seccompProfile: {type: Localhost, localhostProfile: {{ quote $values.confinement.seccompProfile }}}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          volumeMounts:
            - {name: master-key, mountPath: /etc/runnel, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: master-key
          secret:
            secretName: {{ include "runnel.secret" $ }}
            items: [{key: master-key, path: master-key}]
            defaultMode: 288 # 0440
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ $service }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: {{ ternary $.Values.service.type "ClusterIP" $isGateway }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - name: http
      port: {{ ternary $.Values.service.port 8080 $isGateway }}
      targetPort: http
      {{- if and $isGateway $.Values.service.nodePort }}
      nodePort: {{ $.Values.service.nodePort }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $service }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  # No pod is ready while the database is away, and that must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
