# docs/kubernetes.md explains these.

image:
  # Required: where you pushed the Dockerfile's default target.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The gateway as users and machines reach it. If empty: the ingress's host, or else the Service's name.
publicUrl: ""

# Any variables of docs/settings.md, for all four services.
settings: {}
#  RUNNEL_ALLOWED_HOSTS: "*.cloud.example.org,192.0.2.0/24"

# A Secret with the keys master-key, admin-password and, for the bundled Postgres, database-password.
# If empty, the first install generates one, which upgrades and uninstalling keep.
existingSecret: ""

# The Secret and key that hold the token for the gateway's /metrics. If the name is empty, the Secret above.
metrics:
  secretName: ""
  secretKey: metrics-token

gateway:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
planner:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
provisioner:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
deployer:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 256Mi}
  # Playbooks are confined with namespaces and mounts, which a runtime's own profiles forbid.
  confinement:
    # False gives the deployer those profiles, and it then refuses playbooks.
    enabled: true
    # A copy of deploy/container/seccomp.json, under /var/lib/kubelet/seccomp on every node.
    seccompProfile: runnel/deployer.json

# For every pod.
nodeSelector: {}
tolerations: []
podAnnotations: {}

database:
  # The Secret and key that hold the URL of your own Postgres. If there is a name, none is bundled.
  external:
    secretName: ""
    secretKey: url
  # One Postgres on one volume, with no standby.
  bundled:
    # Where you pushed the Dockerfile's target `database`; image.repository with -database after it if empty.
    repository: ""
    size: 10Gi
    # The cluster's default if empty.
    storageClass: ""
    resources:
      requests: {cpu: 100m, memory: 256Mi}

# The gateway's.
service:
  type: ClusterIP
  port: 8080
  # For the type NodePort; 0 lets the cluster choose.
  nodePort: 0

ingress:
  enabled: false
  host: ""
  className: ""
  # The Secret with the host's certificate; plain HTTP if empty.
  tlsSecretName: ""
  annotations: {}

# Keeps all but Runnel's own pods from the services behind the gateway, and from the bundled Postgres.
networkPolicy:
  enabled: true
  # Further peers, such as whatever scrapes /metrics.
  alsoFrom: []
