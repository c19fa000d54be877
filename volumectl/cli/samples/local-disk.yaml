title: "Local disks: a claim takes the smallest blank disks that fit, and a pool all (these are samples: with no agent to confirm them, none is published)"
show:
  - [localdisks]
  - [localdiskclaims]
  - [localdiskpools]
---
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {kubernetes.io/hostname: node-a}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata: {name: node-a-system}
spec: {nodeName: node-a}
status:
  state: Active
  devicePath: /dev/sda
  capacityBytes: 240057409536
  type: SSD
  signatures: [gpt]
  usage: it holds data (gpt)
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata: {name: node-a-small}
spec: {nodeName: node-a}
status: {state: Active, devicePath: /dev/nvme0n1, capacityBytes: 960197124096, type: NVMe, blank: true}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata: {name: node-a-large}
spec: {nodeName: node-a}
status: {state: Active, devicePath: /dev/nvme1n1, capacityBytes: 3840755982336, type: NVMe, blank: true}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDiskClaim
metadata: {name: database}
spec: {nodeName: node-a, diskType: NVMe, minCapacity: 500Gi}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDiskClaim
metadata: {name: archive}
spec: {nodeName: node-a, diskType: HDD, count: 2}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local-nvme}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDiskPool
metadata: {name: fast}
spec:
  diskSelector: {types: [NVMe], minCapacity: 1Ti}
  storageClassName: local-nvme
  reclaimPolicy: Wipe
