# single: one pod, with SQLite on a volume.
# scaled: web, workers and beat, on a PostgreSQL and a Redis that you run.
profile: single

# No image is published. Build deploy/Dockerfile and push it to your registry.
image:
  repository: capiscope
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where people open it, such as https://tools.example.com/capiscope. A path becomes the URL prefix.
publicUrl: ""
# Further names to answer to. The Service's names and the pod's address are always allowed.
allowedHosts: []

access:
  # token, proxy or anonymous.
  mode: token
  # For proxy: what each group may see. "*" is everybody who is signed in.
  #   platform: everything
  #   team-a: [{namespaces: [team-a]}]
  groups: {}
  # For a proxy of your own: a Secret whose key `secret` it sends as X-Capiscope-Proxy-Secret.
  # The chart's oauth2-proxy needs none: it gets a new secret with every pod, through a volume in memory.
  proxySecret: ""

# An OpenID Connect proxy beside each web container. Needs access.mode=proxy and publicUrl.
oauth2Proxy:
  enabled: false
  image: quay.io/oauth2-proxy/oauth2-proxy:v7.15.3
  issuerUrl: ""
  clientId: ""
  # A Secret with the keys `client-secret` and `cookie-secret`.
  secret: ""
  # Leave out `groups` if your provider rejects that scope.
  scope: openid email profile groups
  groupsClaim: groups
  emailDomains: ["*"]
  # Also how long somebody who has left a group keeps its access.
  sessionLength: 8h
  # With --reverse-proxy, also give --trusted-proxy-ip: see docs/security.md.
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}

# The cluster that the chart is installed in, read through the pod's ServiceAccount.
thisCluster:
  enabled: true
  name: in-cluster
  # What people's kubeconfigs call this cluster, for the kubectl lines that capiscope shows.
  kubectlContext: ""
  # Empty: all. Otherwise the role is bound in these namespaces only, so include those of the ClusterClasses.
  namespaces: []
  # Adds the rules of role-openshift.yaml. See also podSecurityContext.
  openshift: false
  # Control planes that role.yaml lacks: [{group: example.com, resource: examplecontrolplanes}]
  extraControlPlanes: []

# More management clusters. `secret` names a Secret with a kubeconfig under `key` (default: kubeconfig).
# The other keys are those of a source in docs/configuration.md.
#   - {name: prod-eu, secret: prod-eu-reader, interval: 1m}
sources: []
# For every source: interval, timeout, stallAfter, staleAfter, endOfLife. Quote minors: "1.30".
defaults: {}

# Settings of the whole fleet, as in docs/configuration.md.
# https://endoflife.date/api/v1, or a folder from extraVolumeMounts. Empty: nothing outside is contacted.
releaseFeed: ""
# Keys of the Clusters' labels that say whose they are, such as [team, env].
labels: []
links: []
#  - {name: Argo CD, url: "https://argo.example.com/applications/{name}"}
# As in docs/plans.md. Quote a version that looks like a number.
plans: []
#  - name: v1-37
#    version: v1.37
#    rings:
#      - {name: dev, selector: env=dev, soak: 2d}
#      - {name: prod, selector: env=prod, due: 2027-03-15}
# As in docs/events.md. `secret` names a Secret with an Apprise URL under `key` (default: url), and only the
# pods that send get it. Or give urlEnv with extraEnv, or urlFile with extraVolumeMounts.
notifications: []
#  - {name: payments, secret: payments-slack, selector: team=payments}

# single
storage:
  size: 5Gi
  # Empty: the cluster's default. SQLite needs a block device, not a network file system.
  className: ""
  existingClaim: ""

# scaled: Secrets whose key `url` holds postgres://... and redis://...
databaseSecret: ""
brokerSecret: ""

# In the single profile, the one pod has the resources of `web`.
web:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 384Mi}
worker:
  replicas: 2
  # Polls at once, in each pod. Keep it above the number of sources that might hang together.
  concurrency: 256
  resources:
    requests: {cpu: 100m, memory: 384Mi}
beat:
  resources:
    requests: {cpu: 10m, memory: 128Mi}

# Routes publicUrl's host and path.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

# Both need the Prometheus Operator.
monitoring:
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap with the dashboard, under the labels that Grafana's sidecar looks for.
  grafanaDashboard: false
  grafanaLabels: {grafana_dashboard: "1"}
  # A Secret whose key `token` holds one from `capiscope token create`.
  tokenSecret: ""
  labels: {}

serviceAccount:
  annotations: {}

# For every capiscope container, such as CAPISCOPE_RETENTION_DAYS or a database's CA.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# On OpenShift, which assigns its own, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
