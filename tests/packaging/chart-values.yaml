# Every choice of the chart that the defaults leave out.
image:
  pullSecrets: [{name: registry}]
existingSecret: keys
metrics: {secretName: scraper, secretKey: token}
settings: {RUNNEL_STOP_SECONDS: 600, RUNNEL_REQUESTS_PER_SECOND: 1000000, RUNNEL_LOG: debug}
deployer:
  confinement: {enabled: false}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
podAnnotations: {prometheus.io/scrape: "true"}
database:
  external: {secretName: postgres}
ingress: {enabled: true, host: runnel.example.org, className: traefik, tlsSecretName: certificate}
networkPolicy:
  alsoFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
