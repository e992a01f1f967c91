# docs/containers.md explains these. Only image.repository and trace.ports must be given.

image:
  # Where you pushed the image of `make image`, or the name under which the nodes have loaded it.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # A digest, sha256:..., replaces the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# Each of these is a flag of `hooklag trace`.
trace:
  # The ports on which the pods themselves listen: a Service's targetPort, not its port.
  ports: []
  # Patterns for --container. With none, those ports are traced in every pod and on the node itself.
  containers: []
  # The prefixes of the callbacks' paths, for senders that hooklag does not know.
  paths: []
  # Such as {varnishd: proxy}.
  roles: {}
  # false also stores the other requests on those ports, with their visitors' addresses and paths.
  callbacksOnly: true
  eventIdOnly: false
  # A time server to measure the node's clock against, and the offset that counts as drift.
  ntp: ""
  maxOffset: ""
  # Probes in the app, such as usdt:/app/shop:shop:entry.
  entry: ""
  done: ""
  visible: ""
  # The sections of the config file, with the same keys:
  #   bank:
  #     path: /webhooks/bank
  #     id: json:notice.id
  #     order-id: json:order.ref
  routes: {}

database:
  # The folder on each node. The default is /var/lib/hooklag-pods/NAMESPACE_RELEASE.
  hostPath: ""
  retain: 14d

metrics:
  port: 9464
  # Adds prometheus.io/scrape and prometheus.io/port to the pods.
  annotations: true
  # For the Prometheus Operator. It replaces the annotations, so that no pod is scraped twice.
  podMonitor:
    enabled: false
    # The labels that your Prometheus selects its PodMonitors by.
    labels: {}
    interval: 15s

# Each URL adds a container that runs `hooklag export --follow`.
export:
  otlp:
    url: ""
    # A Secret whose key `headers` holds "Name: value" lines, such as credentials.
    headersSecret: ""
    # A Secret whose key `ca.crt` holds the authority of the server's certificate.
    caSecret: ""
    service: ""
  clickhouse:
    url: ""
    headersSecret: ""
    caSecret: ""
    table: ""
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {cpu: 500m, memory: 256Mi}

# Keep the CPU limit loose: while hooklag is throttled, each open of a probed file waits for it.
# The memory limit also covers a `hooklag diagnose` that you run in the pod.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {cpu: "2", memory: 512Mi}

# The traced pods' nodes may be tainted. A node without a hooklag pod is not traced.
tolerations: []
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
priorityClassName: ""
# Under SELinux, a type that may load BPF programs and write to the node's folder.
seLinuxType: spc_t
# How many nodes an upgrade leaves untraced at a time.
maxUnavailable: 1
podAnnotations: {}
podLabels: {}
