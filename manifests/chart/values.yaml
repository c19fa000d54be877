# docs/install.md explains each value. values.schema.json refuses any other.

# The manager and the disk agent. None is published: build and push your own.
image:
  repository: volumectl
  # Empty for the chart's appVersion. To pin a digest, write 0.1.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
# Secrets in the release's namespace, each as `- name: registry`.
imagePullSecrets: []

# A controller that is off gets no role. Its CRDs and their objects stay.
controllers:
  node-collector: true
  meta-manager: true
  local-disk: true
  pvc-populator: true
  smb: true

replicas: 2
# Every replica works, on a share of the claims: see docs/scaling.md.
shareKeys: false
# For 10,000 pods and as many claims: see Sizing in docs/performance.md.
resources:
  requests:
    cpu: 50m
    memory: 140Mi
  # No CPU limit: a throttled leader can miss the renewal of its Lease.
  limits:
    memory: 280Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# More flags, such as --log-format=json.
extraArgs: []

usage:
  # How full each volume is. This grants `get nodes/proxy`, which also lets the holder run commands in pods.
  enabled: false

smb:
  # The server of an SMB that names no class. With no repository, such an SMB gets none.
  image:
    repository: ""
    tag: ""

diskAgent:
  # A privileged pod on each node. Pods on published disks cannot start without it.
  enabled: false
  # Globs of the devices that it may look at, such as /dev/disk/by-id/nvme-*. With none, it touches nothing.
  include: []
  resources:
    requests:
      cpu: 20m
      memory: 96Mi
    limits:
      memory: 256Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
  - operator: Exists
  extraArgs: []

monitoring:
  # Scraping, alerts and a dashboard. It needs the CRDs of the Prometheus Operator.
  enabled: false
  # What your Prometheus selects by, such as `release: kube-prometheus-stack`.
  labels: {}
