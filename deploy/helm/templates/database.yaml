{{- if not .Values.database.external.secretName }}
{{- $name := printf "%s-database" (include "runnel.name" .) }}
{{- $labels := include "runnel.component" (list . "database") }}
{{- $bundled := .Values.database.bundled }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "runnel.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: postgres
          image: "{{ $bundled.repository | default (printf "%s-database" (include "runnel.repository" .)) }}:{{ include "runnel.tag" . }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "runnel.secret" . }}, key: database-password}
          ports:
            - {name: postgres, containerPort: 5432}
          # No liveness probe: killing a Postgres that is recovering only makes it start over.
          readinessProbe:
            exec:
              command: [/usr/lib/postgresql/15/bin/pg_isready, --host, 127.0.0.1]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 10
          resources: {{ toJson $bundled.resources }}
          securityContext: {{- include "runnel.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/runnel-database}
            - {name: tmp, mountPath: /tmp}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $bundled.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $bundled.size }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
{{- end }}
