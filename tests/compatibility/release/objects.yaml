apiVersion: volumectl.io/v1alpha1
kind: LocalDiskClaim
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [volumectl.io/local-disk]
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:count: {}
        f:diskType: {}
        f:nodeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:disks: {}
        f:message: {}
        f:phase: {}
        f:volumes: {}
    manager: volumectl/local-disk.claims
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"volumectl.io/local-disk": {}
    manager: volumectl/local-disk.claims
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: archive
  resourceVersion: '429'
  uid: d56a00fb-c90e-4f20-a19a-a2e0b2ee26cd
spec: {count: 2, diskType: HDD, nodeName: node-a, volumeMode: Filesystem}
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:37Z', message: 'Found 0 of 2 disks. node-a-large: it is NVMe, not HDD.
      node-a-small: it is claimed by database. node-a-system: it holds data (gpt).', observedGeneration: 1, reason: Pending,
    status: 'False', type: Ready}
  disks: []
  message: 'Found 0 of 2 disks. node-a-large: it is NVMe, not HDD. node-a-small: it is claimed by database. node-a-system:
    it holds data (gpt).'
  phase: Pending
  volumes: []
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDiskClaim
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [volumectl.io/local-disk]
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:diskType: {}
        f:minCapacity: {}
        f:nodeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:disks: {}
        f:message: {}
        f:phase: {}
        f:volumes: {}
    manager: volumectl/local-disk.claims
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"volumectl.io/local-disk": {}
    manager: volumectl/local-disk.claims
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: database
  resourceVersion: '442'
  uid: 8507e672-a513-458a-929b-1a49266c079a
spec: {count: 1, diskType: NVMe, minCapacity: 500Gi, nodeName: node-a, volumeMode: Filesystem}
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:38Z', message: '', observedGeneration: 1, reason: Bound, status: 'True',
    type: Ready}
  disks: [node-a-small]
  message: ''
  phase: Bound
  volumes: []
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDiskClaim
metadata:
  creationTimestamp: '2026-12-29T21:48:42Z'
  finalizers: [volumectl.io/local-disk]
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:disks: {}
        f:message: {}
        f:phase: {}
        f:volumes: {}
    manager: volumectl/local-disk.claims
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:42Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:count: {}
        f:fsType: {}
        f:minCapacity: {}
        f:nodeName: {}
        f:storageClassName: {}
        f:volumeMode: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:42Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"volumectl.io/local-disk": {}
    manager: volumectl/local-disk.claims
    operation: Update
    time: '2026-12-29T21:48:42Z'
  name: pending-3d790cb3
  resourceVersion: '588'
  uid: 7cea3e50-4689-4dfa-bdb7-4b7277af84df
spec: {count: 9, fsType: xfs, minCapacity: 1Mi, nodeName: compatibility, storageClassName: fast, volumeMode: Filesystem}
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:42Z', message: 'Found 1 of 9 disks. compatibility-24feb8cd913f7e3f: it
      is claimed by published-3d790cb3. compatibility-2a5d9cf640de1b3c: its first or last MiB is not all zeros.
      compatibility-9457511af09f50a9: it is released, and not wiped. compatibility-acfc69d987299371: it is reserved.',
    observedGeneration: 1, reason: Pending, status: 'False', type: Ready}
  disks: []
  message: 'Found 1 of 9 disks. compatibility-24feb8cd913f7e3f: it is claimed by published-3d790cb3. compatibility-2a5d9cf640de1b3c:
    its first or last MiB is not all zeros. compatibility-9457511af09f50a9: it is released, and not wiped. compatibility-acfc69d987299371:
    it is reserved.'
  phase: Pending
  volumes: []
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDiskClaim
metadata:
  creationTimestamp: '2026-12-29T21:48:40Z'
  finalizers: [volumectl.io/local-disk]
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:disks: {}
        f:message: {}
        f:phase: {}
        f:volumes: {}
    manager: volumectl/local-disk.claims
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:41Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:count: {}
        f:nodeName: {}
        f:storageClassName: {}
        f:volumeMode: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:40Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"volumectl.io/local-disk": {}
    manager: volumectl/local-disk.claims
    operation: Update
    time: '2026-12-29T21:48:40Z'
  name: published-3d790cb3
  resourceVersion: '538'
  uid: cf928983-90ca-4abf-ab70-31e4e5196218
spec: {count: 1, nodeName: compatibility, storageClassName: host-3d790cb3, volumeMode: Block}
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:41Z', message: '', observedGeneration: 1, reason: Bound, status: 'True',
    type: Ready}
  disks: [compatibility-24feb8cd913f7e3f]
  message: ''
  phase: Bound
  volumes: [compatibility-24feb8cd913f7e3f-04086d97]
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:39Z'
  finalizers: [volumectl.io/local-disk]
  generation: 2
  labels: {volumectl.io/node: compatibility}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
      f:spec:
        .: {}
        f:nodeName: {}
        f:reserved: {}
    manager: volumectl/disk-agent
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:blank: {}
        f:capacityBytes: {}
        f:devicePath: {}
        f:health: {}
        f:identity: {}
        f:state: {}
        f:type: {}
    manager: volumectl/disk-agent
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:40Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"volumectl.io/local-disk": {}
      f:spec:
        f:claimRef:
          .: {}
          f:name: {}
          f:uid: {}
    manager: volumectl/local-disk.claims
    operation: Update
    time: '2026-12-29T21:48:40Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:claimState: {}
        f:holder:
          .: {}
          f:manual: {}
          f:name: {}
          f:uid: {}
        f:volumeName: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:41Z'
  name: compatibility-24feb8cd913f7e3f
  resourceVersion: '539'
  uid: ef2b0058-7ed1-4f43-aaac-9c7f756b6e57
spec:
  claimRef: {name: published-3d790cb3, uid: cf928983-90ca-4abf-ab70-31e4e5196218}
  nodeName: compatibility
  reserved: false
status:
  blank: true
  capacityBytes: 8388608
  claimState: Claimed
  devicePath: /dev/loop3990
  health: Unknown
  holder: {manual: false, name: published-3d790cb3, uid: cf928983-90ca-4abf-ab70-31e4e5196218}
  identity: file:0:/tmp/tmpxfuhn78a/loop3990.img
  state: Active
  type: HDD
  volumeName: compatibility-24feb8cd913f7e3f-04086d97
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  labels: {volumectl.io/node: compatibility}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
      f:spec:
        .: {}
        f:nodeName: {}
        f:reserved: {}
    manager: volumectl/disk-agent
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:capacityBytes: {}
        f:devicePath: {}
        f:health: {}
        f:identity: {}
        f:state: {}
        f:type: {}
        f:usage: {}
    manager: volumectl/disk-agent
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:40Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:blank: {}
        f:claimState: {}
        f:message: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:40Z'
  name: compatibility-2a5d9cf640de1b3c
  resourceVersion: '521'
  uid: 8ddd3f2a-5593-4a1c-9ce6-2b03d5d428e0
spec: {nodeName: compatibility, reserved: false}
status: {blank: false, capacityBytes: 11534336, claimState: InUse, devicePath: /dev/loop9629, health: Unknown, identity: 'file:0:/tmp/tmpxfuhn78a/loop9629.img',
  message: 'Not offered: its first or last MiB is not all zeros.', state: Active, type: HDD, usage: its first or
    last MiB is not all zeros}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  labels: {volumectl.io/node: compatibility}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
      f:spec:
        .: {}
        f:nodeName: {}
        f:reserved: {}
    manager: volumectl/disk-agent
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:blank: {}
        f:capacityBytes: {}
        f:devicePath: {}
        f:health: {}
        f:identity: {}
        f:state: {}
        f:type: {}
    manager: volumectl/disk-agent
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:40Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:claimState: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:40Z'
  name: compatibility-60759faabc0ed095
  resourceVersion: '518'
  uid: 358c8dc6-c379-4c7c-89fd-d8e20184ed59
spec: {nodeName: compatibility, reserved: false}
status: {blank: true, capacityBytes: 12582912, claimState: Unclaimed, devicePath: /dev/loop8114, health: Unknown,
  identity: 'file:0:/tmp/tmpxfuhn78a/loop8114.img', state: Active, type: HDD}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:39Z'
  finalizers: [volumectl.io/local-disk]
  generation: 2
  labels: {volumectl.io/node: compatibility}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
      f:spec:
        .: {}
        f:nodeName: {}
        f:reserved: {}
    manager: volumectl/disk-agent
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:blank: {}
        f:capacityBytes: {}
        f:devicePath: {}
        f:health: {}
        f:identity: {}
        f:state: {}
        f:type: {}
    manager: volumectl/disk-agent
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:40Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:claimState: {}
        f:holder:
          .: {}
          f:manual: {}
          f:name: {}
          f:uid: {}
        f:message: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:41Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"volumectl.io/local-disk": {}
      f:spec:
        f:claimRef:
          .: {}
          f:name: {}
          f:uid: {}
    manager: volumectl/local-disk.claims
    operation: Update
    time: '2026-12-29T21:48:41Z'
  name: compatibility-9457511af09f50a9
  resourceVersion: '559'
  uid: f0a2afd9-2a9f-4f08-be93-a19d672933ec
spec:
  claimRef: {name: released-3d790cb3, uid: 2fab382c-6e08-48b8-84a7-d69f76964d6d}
  nodeName: compatibility
  reserved: false
status:
  blank: true
  capacityBytes: 9437184
  claimState: Released
  devicePath: /dev/loop12535
  health: Unknown
  holder: {manual: false, name: released-3d790cb3, uid: 2fab382c-6e08-48b8-84a7-d69f76964d6d}
  identity: file:0:/tmp/tmpxfuhn78a/loop12535.img
  message: It keeps the data of the claim released-3d790cb3. To erase that, set spec.wipe to 2fab382c-6e08-48b8-84a7-d69f76964d6d.
  state: Active
  type: HDD
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 5
  labels: {volumectl.io/node: compatibility}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
      f:spec:
        .: {}
        f:nodeName: {}
    manager: volumectl/disk-agent
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:reserved: {}
        f:wipe: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:42Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:blank: {}
        f:capacityBytes: {}
        f:devicePath: {}
        f:health: {}
        f:identity: {}
        f:state: {}
        f:type: {}
        f:wipe:
          .: {}
          f:phase: {}
          f:uid: {}
    manager: volumectl/disk-agent
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:42Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:claimState: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:42Z'
  name: compatibility-acfc69d987299371
  resourceVersion: '585'
  uid: d7e3c4a4-fd85-4582-aa95-b468af1b1dfe
spec: {nodeName: compatibility, reserved: true, wipe: 6ccd8d3b-b1d3-4e75-bdf1-800ade21ecb4}
status:
  blank: true
  capacityBytes: 10485760
  claimState: Unclaimed
  devicePath: /dev/loop12598
  health: Unknown
  identity: file:0:/tmp/tmpxfuhn78a/loop12598.img
  state: Active
  type: HDD
  wipe: {phase: Done, uid: 6ccd8d3b-b1d3-4e75-bdf1-800ade21ecb4}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  labels: {volumectl.io/node: node-a}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:nodeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:blank: {}
        f:capacityBytes: {}
        f:devicePath: {}
        f:state: {}
        f:type: {}
    manager: user
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
    manager: volumectl/local-disk
    operation: Update
    time: '2026-12-29T21:48:37Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:claimState: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:37Z'
  name: node-a-large
  resourceVersion: '390'
  uid: eb43cb3c-29ac-4acb-bee9-0c4aa2781c1d
spec: {nodeName: node-a, reserved: false}
status: {blank: true, capacityBytes: 3840755982336, claimState: Unclaimed, devicePath: /dev/nvme1n1, state: Active,
  type: NVMe}
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [volumectl.io/local-disk]
  generation: 2
  labels: {volumectl.io/node: node-a}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:nodeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:blank: {}
        f:capacityBytes: {}
        f:devicePath: {}
        f:state: {}
        f:type: {}
    manager: user
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
    manager: volumectl/local-disk
    operation: Update
    time: '2026-12-29T21:48:37Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:claimState: {}
        f:holder:
          .: {}
          f:manual: {}
          f:name: {}
          f:uid: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"volumectl.io/local-disk": {}
      f:spec:
        f:claimRef:
          .: {}
          f:name: {}
          f:uid: {}
    manager: volumectl/local-disk.claims
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: node-a-small
  resourceVersion: '435'
  uid: b2245b3c-37a3-4e46-a380-fcc3f3315e98
spec:
  claimRef: {name: database, uid: 8507e672-a513-458a-929b-1a49266c079a}
  nodeName: node-a
  reserved: false
status:
  blank: true
  capacityBytes: 960197124096
  claimState: Claimed
  devicePath: /dev/nvme0n1
  holder: {manual: false, name: database, uid: 8507e672-a513-458a-929b-1a49266c079a}
  state: Active
  type: NVMe
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  labels: {volumectl.io/node: node-a}
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:nodeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:blank: {}
        f:capacityBytes: {}
        f:devicePath: {}
        f:signatures: {}
        f:state: {}
        f:type: {}
        f:usage: {}
    manager: user
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:volumectl.io/node: {}
    manager: volumectl/local-disk
    operation: Update
    time: '2026-12-29T21:48:37Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:claimState: {}
        f:message: {}
    manager: volumectl/local-disk
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:37Z'
  name: node-a-system
  resourceVersion: '380'
  uid: 734c089f-da29-4dde-86b7-d76078190b43
spec: {nodeName: node-a, reserved: false}
status:
  blank: false
  capacityBytes: 240057409536
  claimState: InUse
  devicePath: /dev/sda
  message: 'Not offered: it holds data (gpt).'
  signatures: [gpt]
  state: Active
  type: SSD
  usage: it holds data (gpt)
---
apiVersion: volumectl.io/v1alpha1
kind: MetadataPolicy
metadata:
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:claims: {}
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:conflicts: {}
        f:failures: {}
        f:pods: {}
        f:volumes: {}
    manager: volumectl/meta-manager.policy
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:40Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:annotations: {}
        f:labels: {}
        f:podSelector:
          .: {}
          f:matchLabels:
            .: {}
            f:app: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: mail
  resourceVersion: '513'
  uid: 74b90649-cfff-40d6-8a2c-466fcfb96b4f
spec:
  annotations: [example.com/*]
  labels: [team]
  podSelector:
    matchLabels: {app: mail}
status:
  claims: 1
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:39Z', message: '', observedGeneration: 1, reason: Synced, status: 'True',
    type: Ready}
  conflicts: 1
  failures: 0
  pods: 2
  volumes: 1
---
apiVersion: volumectl.io/v1alpha1
kind: MetadataPolicy
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:labels: {}
        f:podLabels:
          f:backup: {}
        f:podSelector:
          f:matchLabels:
            f:app: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:claims: {}
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:conflicts: {}
        f:failures: {}
        f:pods: {}
        f:volumes: {}
    manager: volumectl/meta-manager.policy
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: trace-ledgers
  resourceVersion: '441'
  uid: ce9fc49e-4890-4b9d-a50f-6401e80df626
spec:
  labels: [app, team, backup]
  podLabels: {backup: nightly}
  podSelector:
    matchLabels: {app: ledger}
status:
  claims: 1
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:38Z', message: '', observedGeneration: 1, reason: Synced, status: 'True',
    type: Ready}
  conflicts: 0
  failures: 0
  pods: 1
  volumes: 1
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:mountedNodes: {}
        f:phase: {}
        f:workloadCount: {}
        f:workloads: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:37Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"d9d46235-c677-40e8-8c7e-0e3783fe2013"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: ledger
  namespace: billing
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: ledger, uid: d9d46235-c677-40e8-8c7e-0e3783fe2013}
  resourceVersion: '383'
  uid: 52371575-9fe3-43a1-9df0-d3a79d7a406b
status:
  mountedNodes: [node-a]
  phase: InUse
  workloadCount: 1
  workloads:
  - {apiVersion: v1, kind: Pod, name: ledger-0, pods: 1, readOnly: false}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Expanding"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:phase: {}
        f:unusedSince: {}
        f:workloadCount: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:37Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"9b6e4c6c-7cdb-47ad-96f1-dcf42e39e452"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: archive
  namespace: growth
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: archive, uid: 9b6e4c6c-7cdb-47ad-96f1-dcf42e39e452}
  resourceVersion: '382'
  uid: 8a46d026-8792-48a2-a30c-c9120437aea6
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:37Z', message: The claim has 5Gi and requests 8Gi., reason: Requested,
    status: 'True', type: Expanding}
  phase: Available
  unusedSince: '2026-12-29T21:48:37Z'
  workloadCount: 0
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
        f:unusedSince: {}
        f:workloadCount: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"59fac313-94f1-4a63-bfd2-cc7baad861fa"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: uploads
  namespace: growth
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: uploads, uid: 59fac313-94f1-4a63-bfd2-cc7baad861fa}
  resourceVersion: '405'
  uid: cee370ea-f2f8-49a6-bfa7-8a6ae9b0e6a2
status: {phase: Available, unusedSince: '2026-12-29T21:48:37Z', workloadCount: 0}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
        f:workloadCount: {}
        f:workloads: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"8a8b66cb-ec5e-4849-9698-9a77c3a0eea1"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: documents
  namespace: office
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: documents, uid: 8a8b66cb-ec5e-4849-9698-9a77c3a0eea1}
  resourceVersion: '438'
  uid: 42d2be00-0562-48b8-a8aa-880323770d77
status:
  phase: InUse
  workloadCount: 1
  workloads:
  - {apiVersion: apps/v1, kind: Deployment, name: files, pods: 1, readOnly: false}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:mountedNodes: {}
        f:phase: {}
        f:workloadCount: {}
        f:workloads: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"ce8b1cb4-14ca-4ae2-99cf-af79d185fa21"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: mail
  namespace: office
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: mail, uid: ce8b1cb4-14ca-4ae2-99cf-af79d185fa21}
  resourceVersion: '496'
  uid: 7b232c85-8cd7-447a-8b51-472dbfe5a524
status:
  mountedNodes: [node-b]
  phase: InUse
  workloadCount: 2
  workloads:
  - {apiVersion: v1, kind: Pod, name: parcels, pods: 1, readOnly: false}
  - {apiVersion: v1, kind: Pod, name: post, pods: 1, readOnly: false}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
        f:workloadCount: {}
        f:workloads: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"ea475e5f-8ca5-4d83-93b7-d72e8eeccde6"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: music
  namespace: office
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: music, uid: ea475e5f-8ca5-4d83-93b7-d72e8eeccde6}
  resourceVersion: '468'
  uid: 91161fbc-d9d3-4f01-9a4d-31956e2d82b7
status:
  phase: InUse
  workloadCount: 1
  workloads:
  - {apiVersion: apps/v1, kind: Deployment, name: media, pods: 1, readOnly: true}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
        f:workloadCount: {}
        f:workloads: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"706d6384-cc66-46eb-9a90-976a177af9ad"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: scans
  namespace: office
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: scans, uid: 706d6384-cc66-46eb-9a90-976a177af9ad}
  resourceVersion: '467'
  uid: 1ed4020c-9365-4dba-b63d-4fbbda096650
status:
  phase: InUse
  workloadCount: 1
  workloads:
  - {apiVersion: apps/v1, kind: Deployment, name: media, pods: 1, readOnly: false}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:41Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
        f:unusedSince: {}
        f:workloadCount: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:41Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"0c7afb35-4663-4c9b-9e8e-fac49d19dbda"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:41Z'
  name: compatibility-24feb8cd913f7e3f-04086d97
  namespace: shop
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: compatibility-24feb8cd913f7e3f-04086d97,
    uid: 0c7afb35-4663-4c9b-9e8e-fac49d19dbda}
  resourceVersion: '548'
  uid: d66f5655-37de-4d81-9213-34c8d0fb5b25
status: {phase: Available, unusedSince: '2026-12-29T21:48:41Z', workloadCount: 0}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:mountedNodes: {}
        f:phase: {}
        f:workloadCount: {}
        f:workloads: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"6bb9496c-2365-43c4-9472-be5102d97d10"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: images
  namespace: shop
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: images, uid: 6bb9496c-2365-43c4-9472-be5102d97d10}
  resourceVersion: '398'
  uid: d8a7df06-7178-48c3-a598-32b0281a1c82
status:
  mountedNodes: [node-b]
  phase: InUse
  workloadCount: 1
  workloads:
  - {apiVersion: apps/v1, kind: Deployment, name: web, pods: 3, readOnly: true}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
        f:unusedSince: {}
        f:workloadCount: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"50b2f985-c010-42d8-87ef-56b557627b3f"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: old-backup
  namespace: shop
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: old-backup, uid: 50b2f985-c010-42d8-87ef-56b557627b3f}
  resourceVersion: '409'
  uid: 31273e61-ae63-4a57-9133-447e1c7eb752
status: {phase: Available, unusedSince: '2026-12-29T21:48:38Z', workloadCount: 0}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:mountedNodes: {}
        f:phase: {}
        f:workloadCount: {}
        f:workloads: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"281da9b8-e24d-4027-bdd8-7b63ef81e2e9"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: orders-db
  namespace: shop
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: orders-db, uid: 281da9b8-e24d-4027-bdd8-7b63ef81e2e9}
  resourceVersion: '413'
  uid: 00e383e5-efd4-4ba5-8929-572c408bd9f2
status:
  mountedNodes: [node-a]
  phase: InUse
  workloadCount: 1
  workloads:
  - {apiVersion: apps/v1, kind: StatefulSet, name: orders, pods: 1, readOnly: false}
---
apiVersion: volumectl.io/v1alpha1
kind: PersistentVolumeClaimRuntime
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
        f:unusedSince: {}
        f:workloadCount: {}
    manager: volumectl/node-collector
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"aae97da1-bfc2-4601-b354-6c8314560c20"}: {}
    manager: volumectl/node-collector
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: reports
  namespace: shop
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: reports, uid: aae97da1-bfc2-4601-b354-6c8314560c20}
  resourceVersion: '416'
  uid: 3a2da8ab-a8b7-4e75-a3e9-e0fa886452f3
status: {phase: Creating, unusedSince: '2026-12-29T21:48:38Z', workloadCount: 0}
---
apiVersion: volumectl.io/v1alpha1
kind: SMBClass
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:affinity:
          .: {}
          f:nodeAffinity:
            .: {}
            f:requiredDuringSchedulingIgnoredDuringExecution:
              .: {}
              f:nodeSelectorTerms: {}
        f:allowedAnnotations:
          .: {}
          v:"example.com/backup": {}
        f:allowedServiceTypes:
          .: {}
          v:"NodePort": {}
        f:hostNetwork: {}
        f:image: {}
        f:namespaceSelector:
          .: {}
          f:matchLabels:
            .: {}
            f:kubernetes.io/metadata.name: {}
        f:nodeSelector:
          .: {}
          f:role: {}
        f:resources:
          .: {}
          f:limits:
            .: {}
            f:memory: {}
          f:requests:
            .: {}
            f:cpu: {}
        f:timeZone: {}
        f:tolerations: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: office
  resourceVersion: '354'
  uid: c0fd800f-bb4f-4565-8418-cd1f878f9b8d
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: zone
            operator: In
            values: [a]
  allowedAnnotations: [example.com/backup]
  allowedServiceTypes: [NodePort]
  hostNetwork: false
  image: example.com/smb:2
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: office}
  nodeSelector: {role: storage}
  resources:
    limits: {memory: 1024Mi}
    requests: {cpu: '0.5'}
  timeZone: Europe/Paris
  tolerations:
  - {effect: NoSchedule, key: storage, operator: Exists}
---
apiVersion: volumectl.io/v1alpha1
kind: SMB
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:shares:
          k:{"name":"documents"}:
            .: {}
            f:claimName: {}
            f:name: {}
          k:{"name":"handbook"}:
            .: {}
            f:claimName: {}
            f:name: {}
            f:readOnly: {}
            f:subPath: {}
        f:usersSecret: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:shares: {}
    manager: volumectl/smb
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: files
  namespace: office
  resourceVersion: '437'
  uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd
spec:
  serviceType: ClusterIP
  shares:
  - {claimName: documents, name: documents, readOnly: false}
  - {claimName: documents, name: handbook, readOnly: true, subPath: handbook}
  usersSecret: smb-users
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:38Z', message: The pod files-5ff85c7c4-wx87n is not ready yet. Its Events
      say more., observedGeneration: 1, reason: Starting, status: 'False', type: Ready}
  observedGeneration: 1
  shares:
  - {address: //10.96.164.178/documents, name: documents}
  - {address: //10.96.164.178/handbook, name: handbook}
---
apiVersion: volumectl.io/v1alpha1
kind: SMB
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:shares: {}
    manager: volumectl/smb
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:39Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:annotations:
          .: {}
          f:example.com/backup: {}
        f:className: {}
        f:serviceType: {}
        f:shares:
          .: {}
          k:{"name":"Año 2024"}:
            .: {}
            f:claimName: {}
            f:name: {}
            f:readOnly: {}
            f:subPath: {}
            f:users: {}
          k:{"name":"music"}:
            .: {}
            f:claimName: {}
            f:name: {}
            f:readOnly: {}
        f:usersSecret: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: media
  namespace: office
  resourceVersion: '476'
  uid: fc495183-67b4-400d-a322-7f38e403b10c
spec:
  annotations: {example.com/backup: daily}
  className: office
  serviceType: NodePort
  shares:
  - claimName: scans
    name: Año 2024
    readOnly: false
    subPath: '2024'
    users: [alice]
  - {claimName: music, name: music, readOnly: true}
  usersSecret: users
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:39Z', message: The server takes connections., observedGeneration: 1,
    reason: Serving, status: 'True', type: Ready}
  observedGeneration: 1
  shares:
  - {address: //10.96.14.24/Año 2024, name: Año 2024}
  - {address: //10.96.14.24/music, name: music}
---
apiVersion: volumectl.io/v1alpha1
kind: SMB
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  managedFields:
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:shares:
          k:{"name":"documents"}:
            .: {}
            f:claimName: {}
            f:name: {}
        f:usersSecret: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: volumectl.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:shares: {}
    manager: volumectl/smb
    operation: Apply
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: second
  namespace: office
  resourceVersion: '420'
  uid: d009e750-7986-4fd9-b041-808d981fc8ac
spec:
  serviceType: ClusterIP
  shares:
  - {claimName: documents, name: documents, readOnly: false}
  usersSecret: smb-users
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:38Z', message: The claim documents belongs to the older SMB files., observedGeneration: 1,
    reason: ClaimInUse, status: 'False', type: Ready}
  observedGeneration: 1
  shares: []
---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  labels: {kubernetes.io/metadata.name: billing}
  name: billing
  resourceVersion: '274'
  uid: acd69921-99d0-4338-abc9-386313419879
spec:
  finalizers: [kubernetes]
status: {phase: Active}
---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  labels: {kubernetes.io/metadata.name: growth}
  name: growth
  resourceVersion: '309'
  uid: 00417afe-5f2d-4ab1-ae89-9d9b9e7fecf8
spec:
  finalizers: [kubernetes]
status: {phase: Active}
---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  labels: {kubernetes.io/metadata.name: office}
  name: office
  resourceVersion: '322'
  uid: 8c619e75-ac4b-4749-9e67-7988c642e5ca
spec:
  finalizers: [kubernetes]
status: {phase: Active}
---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: '2026-12-29T21:48:34Z'
  labels: {kubernetes.io/metadata.name: shop}
  name: shop
  resourceVersion: '247'
  uid: 48810e09-e46e-463a-8c97-d1a9c7431603
spec:
  finalizers: [kubernetes]
status: {phase: Active}
---
apiVersion: v1
kind: Node
metadata:
  annotations: {node.alpha.kubernetes.io/ttl: '0'}
  creationTimestamp: '2026-12-29T21:48:39Z'
  labels: {kubernetes.io/hostname: host-3d790cb3}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:node.alpha.kubernetes.io/ttl: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:kubernetes.io/hostname: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: compatibility
  resourceVersion: '497'
  uid: 6851469e-43d3-4302-8b0e-bd689d40a46e
spec:
  taints:
  - {effect: NoSchedule, key: node.kubernetes.io/not-ready}
status:
  daemonEndpoints:
    kubeletEndpoint: {Port: 0}
  nodeInfo: {architecture: '', bootID: '', containerRuntimeVersion: '', kernelVersion: '', kubeProxyVersion: '',
    kubeletVersion: '', machineID: '', operatingSystem: '', osImage: '', systemUUID: ''}
---
apiVersion: v1
kind: Node
metadata:
  annotations: {node.alpha.kubernetes.io/ttl: '0'}
  creationTimestamp: '2026-12-29T21:48:34Z'
  labels: {kubernetes.io/hostname: node-a}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:kubernetes.io/hostname: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:34Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:node.alpha.kubernetes.io/ttl: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:34Z'
  name: node-a
  resourceVersion: '251'
  uid: b0824aac-a9ff-474e-bc23-cfb8c26c026e
spec:
  taints:
  - {effect: NoSchedule, key: node.kubernetes.io/not-ready}
status:
  daemonEndpoints:
    kubeletEndpoint: {Port: 0}
  nodeInfo: {architecture: '', bootID: '', containerRuntimeVersion: '', kernelVersion: '', kubeProxyVersion: '',
    kubeletVersion: '', machineID: '', operatingSystem: '', osImage: '', systemUUID: ''}
---
apiVersion: v1
kind: Node
metadata:
  annotations: {node.alpha.kubernetes.io/ttl: '0'}
  creationTimestamp: '2026-12-29T21:48:34Z'
  labels: {kubernetes.io/hostname: node-b}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:kubernetes.io/hostname: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:34Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:node.alpha.kubernetes.io/ttl: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:34Z'
  name: node-b
  resourceVersion: '253'
  uid: f3532011-cc01-4184-afda-ecb9f8de6eb0
spec:
  taints:
  - {effect: NoSchedule, key: node.kubernetes.io/not-ready}
status:
  daemonEndpoints:
    kubeletEndpoint: {Port: 0}
  nodeInfo: {architecture: '', bootID: '', containerRuntimeVersion: '', kernelVersion: '', kubeProxyVersion: '',
    kubeletVersion: '', machineID: '', operatingSystem: '', osImage: '', systemUUID: ''}
---
allowVolumeExpansion: true
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  managedFields:
  - apiVersion: storage.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:allowVolumeExpansion: {}
      f:provisioner: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  name: filer
  resourceVersion: '313'
  uid: 11758286-e580-4dce-b068-0789aae6eba4
provisioner: kubernetes.io/no-provisioner
reclaimPolicy: Delete
volumeBindingMode: Immediate
---
allowVolumeExpansion: true
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  annotations: {volumectl.io/resize: 'true'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  managedFields:
  - apiVersion: storage.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:allowVolumeExpansion: {}
      f:metadata:
        f:annotations:
          f:volumectl.io/resize: {}
      f:provisioner: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  name: host-directories
  resourceVersion: '312'
  uid: ab0473d9-dc27-4dfd-aaa3-70f8af7851b1
provisioner: kubernetes.io/no-provisioner
reclaimPolicy: Delete
volumeBindingMode: Immediate
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes', volumectl.io/managed-metadata: '{"version":1,"claimUID":"d9d46235-c677-40e8-8c7e-0e3783fe2013","labels":{"app":{"digest":"fe14010b4fe83303","policies":["trace-ledgers"],"pod":"ledger-0"},"backup":{"digest":"2a3b62b53ddb9f16","policies":["trace-ledgers"],"pod":"ledger-0","stampedBy":["trace-ledgers"]},"team":{"digest":"df384ae97c77ad30","policies":["trace-ledgers"],"pod":"ledger-0"},"volumectl.io/claim-namespace":{"digest":"0c95c7ece1ce1a97","policies":["trace-ledgers"],"pod":"ledger-0"}},"annotations":{"volumectl.io/pod-name":{"digest":"f343861a07f519eb","policies":["trace-ledgers"],"pod":"ledger-0"}}}',
    volumectl.io/pod-name: ledger-0}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pv-protection]
  labels: {app: ledger, backup: nightly, team: payments, volumectl.io/claim-namespace: billing}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          f:storage: {}
        f:hostPath:
          f:path: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:volumectl.io/managed-metadata: {}
          f:volumectl.io/pod-name: {}
        f:labels:
          .: {}
          f:app: {}
          f:backup: {}
          f:team: {}
          f:volumectl.io/claim-namespace: {}
    manager: volumectl/meta-manager
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: billing-ledger
  resourceVersion: '370'
  uid: ec87cd28-b9f4-4904-b446-51aea4c1f5dd
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: ledger, namespace: billing, resourceVersion: '295',
    uid: d9d46235-c677-40e8-8c7e-0e3783fe2013}
  hostPath: {path: /srv/ledger, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:35Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes', volumectl.io/local-disk: compatibility-24feb8cd913f7e3f}
  creationTimestamp: '2026-12-29T21:48:41Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:41Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:41Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:volumectl.io/local-disk: {}
      f:spec:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:local:
          .: {}
          f:path: {}
        f:nodeAffinity:
          .: {}
          f:required: {}
        f:persistentVolumeReclaimPolicy: {}
        f:storageClassName: {}
        f:volumeMode: {}
    manager: volumectl/local-disk
    operation: Update
    time: '2026-12-29T21:48:41Z'
  name: compatibility-24feb8cd913f7e3f-04086d97
  resourceVersion: '543'
  uid: 9030d996-e4f9-4bf6-9394-c32b498744eb
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 8Mi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: compatibility-24feb8cd913f7e3f-04086d97, namespace: shop,
    resourceVersion: '540', uid: 0c7afb35-4663-4c9b-9e8e-fac49d19dbda}
  local: {path: /run/volumectl/disks/compatibility/compatibility-24feb8cd913f7e3f_cf928983-90ca-4abf-ab70-31e4e5196218}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: kubernetes.io/hostname
          operator: In
          values: [host-3d790cb3]
  persistentVolumeReclaimPolicy: Retain
  storageClassName: host-3d790cb3
  volumeMode: Block
status: {lastPhaseTransitionTime: '2026-12-29T21:48:41Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          f:storage: {}
        f:nfs:
          f:path: {}
          f:server: {}
        f:storageClassName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: growth-archive
  resourceVersion: '324'
  uid: 983afae6-bdd4-4359-8229-5d4903327211
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 5Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: archive, namespace: growth, resourceVersion: '321',
    uid: 9b6e4c6c-7cdb-47ad-96f1-dcf42e39e452}
  nfs: {path: /archive, server: filer.example.com}
  persistentVolumeReclaimPolicy: Retain
  storageClassName: filer
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:35Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:hostPath:
          f:path: {}
        f:storageClassName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:capacity:
          f:storage: {}
    manager: volumectl/pvc-populator
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: growth-uploads
  resourceVersion: '387'
  uid: cd9a84c5-d28e-4e62-afc7-6b0db5d62dd7
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 8Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: uploads, namespace: growth, resourceVersion: '318',
    uid: 59fac313-94f1-4a63-bfd2-cc7baad861fa}
  hostPath: {path: /srv/uploads, type: ''}
  persistentVolumeReclaimPolicy: Retain
  storageClassName: host-directories
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:35Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          f:storage: {}
        f:hostPath:
          f:path: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: office-documents
  resourceVersion: '331'
  uid: 9303a00b-77cd-4285-a377-99c8c75681e3
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 50Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: documents, namespace: office, resourceVersion: '329',
    uid: 8a8b66cb-ec5e-4849-9698-9a77c3a0eea1}
  hostPath: {path: /srv/documents, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:35Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {example.com/owner: Zoë, volumectl.io/managed-metadata: '{"version":1,"claimUID":"ce8b1cb4-14ca-4ae2-99cf-af79d185fa21","labels":{"team":{"digest":"6adbb9af93f6481d","policies":["mail"],"pod":"parcels"},"volumectl.io/claim-namespace":{"digest":"5cc3f82838ba7260","policies":["mail"],"pod":"parcels"}},"annotations":{"example.com/owner":{"digest":"c6a12698582fc110","policies":["mail"],"pod":"parcels"},"volumectl.io/pod-name":{"digest":"6adbb9af93f6481d","policies":["mail"],"pod":"parcels"}}}',
    volumectl.io/pod-name: parcels}
  creationTimestamp: '2026-12-29T21:48:39Z'
  finalizers: [kubernetes.io/pv-protection]
  labels: {team: parcels, volumectl.io/claim-namespace: office}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:claimRef:
          f:apiVersion: {}
          f:kind: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:claimRef:
          .: {}
          f:name: {}
          f:namespace: {}
        f:hostPath:
          .: {}
          f:path: {}
          f:type: {}
        f:persistentVolumeReclaimPolicy: {}
        f:volumeMode: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:example.com/owner: {}
          f:volumectl.io/managed-metadata: {}
          f:volumectl.io/pod-name: {}
        f:labels:
          .: {}
          f:team: {}
          f:volumectl.io/claim-namespace: {}
    manager: volumectl/meta-manager
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: office-mail
  resourceVersion: '500'
  uid: 206171dc-b7df-4746-863e-2bccbccbe089
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: mail, namespace: office, resourceVersion: '481',
    uid: ce8b1cb4-14ca-4ae2-99cf-af79d185fa21}
  hostPath: {path: /srv/office-mail, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:39Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:claimRef:
          .: {}
          f:name: {}
          f:namespace: {}
        f:hostPath:
          .: {}
          f:path: {}
          f:type: {}
        f:persistentVolumeReclaimPolicy: {}
        f:volumeMode: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:37Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:claimRef:
          f:apiVersion: {}
          f:kind: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:38Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: office-music
  resourceVersion: '446'
  uid: 408eecd3-3125-44ff-bf1d-ecc1bdd39e49
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: music, namespace: office, resourceVersion: '375',
    uid: ea475e5f-8ca5-4d83-93b7-d72e8eeccde6}
  hostPath: {path: /srv/office-music, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:38Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:claimRef:
          f:apiVersion: {}
          f:kind: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:37Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:37Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:claimRef:
          .: {}
          f:name: {}
          f:namespace: {}
        f:hostPath:
          .: {}
          f:path: {}
          f:type: {}
        f:persistentVolumeReclaimPolicy: {}
        f:volumeMode: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: office-scans
  resourceVersion: '359'
  uid: a15225e2-f17e-4087-95d7-e4d763d83412
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: scans, namespace: office, resourceVersion: '357',
    uid: 706d6384-cc66-46eb-9a90-976a177af9ad}
  hostPath: {path: /srv/office-scans, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:37Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}
  creationTimestamp: '2026-12-29T21:48:34Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          f:storage: {}
        f:hostPath:
          f:path: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:34Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: shop-images
  resourceVersion: '339'
  uid: 74a9bcb3-eb0b-4e41-8c4c-1cd8515f3fdf
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 100Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: images, namespace: shop, resourceVersion: '260',
    uid: 6bb9496c-2365-43c4-9472-be5102d97d10}
  hostPath: {path: /srv/images, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:35Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          f:storage: {}
        f:hostPath:
          f:path: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: shop-old-backup
  resourceVersion: '267'
  uid: 07eb3277-a584-4c86-9cc3-f04f61f4c1e1
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 50Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: old-backup, namespace: shop, resourceVersion: '264',
    uid: 50b2f985-c010-42d8-87ef-56b557627b3f}
  hostPath: {path: /srv/old-backup, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:35Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}
  creationTimestamp: '2026-12-29T21:48:34Z'
  finalizers: [kubernetes.io/pv-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:capacity:
          f:storage: {}
        f:hostPath:
          f:path: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:34Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bound-by-controller: {}
      f:spec:
        f:claimRef:
          .: {}
          f:apiVersion: {}
          f:kind: {}
          f:name: {}
          f:namespace: {}
          f:resourceVersion: {}
          f:uid: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:34Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:34Z'
  name: shop-orders-db
  resourceVersion: '258'
  uid: c15e3c8a-2aa4-4adc-adbc-29252a7db897
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 20Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: orders-db, namespace: shop, resourceVersion: '256',
    uid: 281da9b8-e24d-4027-bdd8-7b63ef81e2e9}
  hostPath: {path: /srv/orders-db, type: ''}
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status: {lastPhaseTransitionTime: '2026-12-29T21:48:34Z', phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes', volumectl.io/managed-metadata: '{"version":1,"labels":{"app":{"digest":"fe14010b4fe83303","policies":["trace-ledgers"],"pod":"ledger-0"},"backup":{"digest":"2a3b62b53ddb9f16","policies":["trace-ledgers"],"pod":"ledger-0","stampedBy":["trace-ledgers"]},"team":{"digest":"df384ae97c77ad30","policies":["trace-ledgers"],"pod":"ledger-0"}},"annotations":{"volumectl.io/pod-name":{"digest":"f343861a07f519eb","policies":["trace-ledgers"],"pod":"ledger-0"}}}',
    volumectl.io/pod-name: ledger-0}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pvc-protection]
  labels: {app: ledger, backup: nightly, team: payments}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:volumeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:volumectl.io/managed-metadata: {}
          f:volumectl.io/pod-name: {}
        f:labels:
          .: {}
          f:app: {}
          f:backup: {}
          f:team: {}
    manager: volumectl/meta-manager
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: ledger
  namespace: billing
  resourceVersion: '363'
  uid: d9d46235-c677-40e8-8c7e-0e3783fe2013
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
  volumeMode: Filesystem
  volumeName: billing-ledger
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:storageClassName: {}
        f:volumeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:36Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: archive
  namespace: growth
  resourceVersion: '352'
  uid: 9b6e4c6c-7cdb-47ad-96f1-dcf42e39e452
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 8Gi}
  storageClassName: filer
  volumeMode: Filesystem
  volumeName: growth-archive
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 5Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:storageClassName: {}
        f:volumeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:36Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:allocatedResources:
          .: {}
          f:storage: {}
        f:capacity:
          f:storage: {}
    manager: volumectl/pvc-populator
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: uploads
  namespace: growth
  resourceVersion: '396'
  uid: 59fac313-94f1-4a63-bfd2-cc7baad861fa
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 8Gi}
  storageClassName: host-directories
  volumeMode: Filesystem
  volumeName: growth-uploads
status:
  accessModes: [ReadWriteOnce]
  allocatedResources: {storage: 8Gi}
  capacity: {storage: 8Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:volumeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: documents
  namespace: office
  resourceVersion: '335'
  uid: 8a8b66cb-ec5e-4849-9698-9a77c3a0eea1
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
  volumeMode: Filesystem
  volumeName: office-documents
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 50Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {example.com/owner: Zoë, pv.kubernetes.io/bind-completed: 'yes', volumectl.io/managed-metadata: '{"version":1,"labels":{"team":{"digest":"6adbb9af93f6481d","policies":["mail"],"pod":"parcels"}},"annotations":{"example.com/owner":{"digest":"c6a12698582fc110","policies":["mail"],"pod":"parcels"},"volumectl.io/pod-name":{"digest":"6adbb9af93f6481d","policies":["mail"],"pod":"parcels"}}}',
    volumectl.io/pod-name: parcels}
  creationTimestamp: '2026-12-29T21:48:39Z'
  finalizers: [kubernetes.io/pvc-protection]
  labels: {team: parcels}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            .: {}
            f:storage: {}
        f:storageClassName: {}
        f:volumeMode: {}
        f:volumeName: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:example.com/owner: {}
          f:volumectl.io/managed-metadata: {}
          f:volumectl.io/pod-name: {}
        f:labels:
          .: {}
          f:team: {}
    manager: volumectl/meta-manager
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: mail
  namespace: office
  resourceVersion: '498'
  uid: ce8b1cb4-14ca-4ae2-99cf-af79d185fa21
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
  storageClassName: ''
  volumeMode: Filesystem
  volumeName: office-mail
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:37Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            .: {}
            f:storage: {}
        f:storageClassName: {}
        f:volumeMode: {}
        f:volumeName: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:37Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:38Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: music
  namespace: office
  resourceVersion: '449'
  uid: ea475e5f-8ca5-4d83-93b7-d72e8eeccde6
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
  storageClassName: ''
  volumeMode: Filesystem
  volumeName: office-music
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:37Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:37Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:37Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            .: {}
            f:storage: {}
        f:storageClassName: {}
        f:volumeMode: {}
        f:volumeName: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: scans
  namespace: office
  resourceVersion: '361'
  uid: 706d6384-cc66-46eb-9a90-976a177af9ad
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
  storageClassName: ''
  volumeMode: Filesystem
  volumeName: office-scans
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:41Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:41Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:41Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            .: {}
            f:storage: {}
        f:storageClassName: {}
        f:volumeMode: {}
        f:volumeName: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:41Z'
  name: compatibility-24feb8cd913f7e3f-04086d97
  namespace: shop
  resourceVersion: '547'
  uid: 0c7afb35-4663-4c9b-9e8e-fac49d19dbda
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Mi}
  storageClassName: host-3d790cb3
  volumeMode: Block
  volumeName: compatibility-24feb8cd913f7e3f-04086d97
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 8Mi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:34Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:volumeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:34Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:36Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:36Z'
  name: images
  namespace: shop
  resourceVersion: '349'
  uid: 6bb9496c-2365-43c4-9472-be5102d97d10
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
  volumeMode: Filesystem
  volumeName: shop-images
status:
  accessModes: [ReadWriteMany]
  capacity: {storage: 100Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:volumeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: old-backup
  namespace: shop
  resourceVersion: '341'
  uid: 50b2f985-c010-42d8-87ef-56b557627b3f
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
  volumeMode: Filesystem
  volumeName: shop-old-backup
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 50Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  creationTimestamp: '2026-12-29T21:48:34Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:volumeName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:34Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:pv.kubernetes.io/bind-completed: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity:
          .: {}
          f:storage: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: orders-db
  namespace: shop
  resourceVersion: '337'
  uid: 281da9b8-e24d-4027-bdd8-7b63ef81e2e9
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
  volumeMode: Filesystem
  volumeName: shop-orders-db
status:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 20Gi}
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  finalizers: [kubernetes.io/pvc-protection]
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
        f:storageClassName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  name: reports
  namespace: shop
  resourceVersion: '265'
  uid: aae97da1-bfc2-4601-b354-6c8314560c20
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
  storageClassName: not-installed
  volumeMode: Filesystem
status: {phase: Pending}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"orders"}:
                .: {}
                f:image: {}
                f:name: {}
                f:volumeMounts:
                  k:{"mountPath":"/data"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
            f:nodeName: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              k:{"name":"data"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  f:claimName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:collisionCount: {}
        f:currentReplicas: {}
        f:currentRevision: {}
        f:observedGeneration: {}
        f:replicas: {}
        f:updateRevision: {}
        f:updatedReplicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: orders
  namespace: shop
  resourceVersion: '286'
  uid: 6200ea74-6271-4a2a-b054-566595f706e8
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  podManagementPolicy: OrderedReady
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels: {app: orders}
  serviceName: ''
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
      - image: example.com/orders
        imagePullPolicy: Always
        name: orders
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /data, name: data}
      dnsPolicy: ClusterFirst
      nodeName: node-a
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 0
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: orders-db}
  updateStrategy:
    rollingUpdate: {partition: 0}
    type: RollingUpdate
status: {availableReplicas: 0, collisionCount: 0, currentReplicas: 1, currentRevision: orders-7bf7fd6556, observedGeneration: 1,
  replicas: 1, updateRevision: orders-7bf7fd6556, updatedReplicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: files, volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/revision: {}
      f:status:
        f:conditions:
          .: {}
          k:{"type":"Available"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:replicas: {}
        f:unavailableReplicas: {}
        f:updatedReplicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"45658e4f-9948-4cce-98d1-c7bcafaec5fd"}: {}
      f:spec:
        f:progressDeadlineSeconds: {}
        f:replicas: {}
        f:revisionHistoryLimit: {}
        f:selector: {}
        f:strategy:
          f:type: {}
        f:template:
          f:metadata:
            f:labels:
              .: {}
              f:app.kubernetes.io/managed-by: {}
              f:volumectl.io/smb: {}
              f:volumectl.io/smb-claim-9b16b44d0e0a5cac: {}
              f:volumectl.io/smb-uid: {}
          f:spec:
            f:affinity:
              .: {}
              f:podAntiAffinity:
                .: {}
                f:requiredDuringSchedulingIgnoredDuringExecution: {}
            f:automountServiceAccountToken: {}
            f:containers:
              k:{"name":"smb"}:
                .: {}
                f:env:
                  .: {}
                  k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:ports:
                  .: {}
                  k:{"containerPort":445,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                    f:name: {}
                    f:protocol: {}
                f:readinessProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:resources: {}
                f:securityContext:
                  .: {}
                  f:allowPrivilegeEscalation: {}
                  f:capabilities:
                    .: {}
                    f:add: {}
                    f:drop: {}
                  f:readOnlyRootFilesystem: {}
                f:startupProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/etc/volumectl/config"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/etc/volumectl/users"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/run/samba"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                  k:{"mountPath":"/shares/0"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                  k:{"mountPath":"/shares/1"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                    f:subPath: {}
            f:dnsPolicy: {}
            f:enableServiceLinks: {}
            f:nodeSelector: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext:
              .: {}
              f:runAsGroup: {}
              f:runAsUser: {}
              f:seccompProfile:
                .: {}
                f:type: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              .: {}
              k:{"name":"claim-9b16b44d0e0a5cac"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  .: {}
                  f:claimName: {}
              k:{"name":"config"}:
                .: {}
                f:configMap:
                  .: {}
                  f:defaultMode: {}
                  f:name: {}
                f:name: {}
              k:{"name":"state"}:
                .: {}
                f:emptyDir:
                  .: {}
                  f:medium: {}
                f:name: {}
              k:{"name":"users"}:
                .: {}
                f:name: {}
                f:secret:
                  .: {}
                  f:defaultMode: {}
                  f:optional: {}
                  f:secretName: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: files
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: files, uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  resourceVersion: '447'
  uid: 0648e7fc-a658-4c61-a527-857393fcffcd
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels: {volumectl.io/smb: files, volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: files, volumectl.io/smb-claim-9b16b44d0e0a5cac: 'true',
        volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {volumectl.io/smb-claim-9b16b44d0e0a5cac: 'true'}
            topologyKey: kubernetes.io/os
      automountServiceAccountToken: false
      containers:
      - env:
        - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: b9f7edb9e2a22f9a6230cae2f6be18436e69d461bf0388c3221ed21213a361cb}
        image: example.com/smb:1
        imagePullPolicy: IfNotPresent
        name: smb
        ports:
        - {containerPort: 445, name: smb, protocol: TCP}
        readinessProbe:
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        resources: {}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add: [NET_BIND_SERVICE, SETGID, SETUID]
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 600
          periodSeconds: 1
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
        - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
        - {mountPath: /run/samba, name: state}
        - {mountPath: /shares/0, name: claim-9b16b44d0e0a5cac}
        - {mountPath: /shares/1, name: claim-9b16b44d0e0a5cac, readOnly: true, subPath: handbook}
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        runAsGroup: 0
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      volumes:
      - configMap: {defaultMode: 292, name: files}
        name: config
      - name: users
        secret: {defaultMode: 256, optional: true, secretName: smb-users}
      - emptyDir: {medium: Memory}
        name: state
      - name: claim-9b16b44d0e0a5cac
        persistentVolumeClaim: {claimName: documents}
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:38Z', lastUpdateTime: '2026-12-29T21:48:38Z', message: Deployment does
      not have minimum availability., reason: MinimumReplicasUnavailable, status: 'False', type: Available}
  - {lastTransitionTime: '2026-12-29T21:48:38Z', lastUpdateTime: '2026-12-29T21:48:38Z', message: ReplicaSet "files-5ff85c7c4"
      is progressing., reason: ReplicaSetUpdated, status: 'True', type: Progressing}
  observedGeneration: 1
  replicas: 1
  unavailableReplicas: 1
  updatedReplicas: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: media, volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/revision: {}
      f:status:
        f:availableReplicas: {}
        f:conditions:
          .: {}
          k:{"type":"Available"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:readyReplicas: {}
        f:replicas: {}
        f:updatedReplicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:39Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"fc495183-67b4-400d-a322-7f38e403b10c"}: {}
      f:spec:
        f:progressDeadlineSeconds: {}
        f:replicas: {}
        f:revisionHistoryLimit: {}
        f:selector: {}
        f:strategy:
          f:type: {}
        f:template:
          f:metadata:
            f:annotations:
              .: {}
              f:example.com/backup: {}
            f:labels:
              .: {}
              f:app.kubernetes.io/managed-by: {}
              f:volumectl.io/smb: {}
              f:volumectl.io/smb-claim-5982f892947ea523: {}
              f:volumectl.io/smb-claim-80f189984e5ca702: {}
              f:volumectl.io/smb-uid: {}
          f:spec:
            f:affinity:
              .: {}
              f:nodeAffinity:
                .: {}
                f:requiredDuringSchedulingIgnoredDuringExecution: {}
              f:podAntiAffinity:
                .: {}
                f:requiredDuringSchedulingIgnoredDuringExecution: {}
            f:automountServiceAccountToken: {}
            f:containers:
              k:{"name":"smb"}:
                .: {}
                f:env:
                  .: {}
                  k:{"name":"TZ"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                  k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:ports:
                  .: {}
                  k:{"containerPort":445,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                    f:name: {}
                    f:protocol: {}
                f:readinessProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:resources:
                  .: {}
                  f:limits:
                    .: {}
                    f:memory: {}
                  f:requests:
                    .: {}
                    f:cpu: {}
                f:securityContext:
                  .: {}
                  f:allowPrivilegeEscalation: {}
                  f:capabilities:
                    .: {}
                    f:add: {}
                    f:drop: {}
                  f:readOnlyRootFilesystem: {}
                f:startupProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/etc/volumectl/config"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/etc/volumectl/users"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/run/samba"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                  k:{"mountPath":"/shares/0"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:subPath: {}
                  k:{"mountPath":"/shares/1"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
            f:dnsPolicy: {}
            f:enableServiceLinks: {}
            f:nodeSelector: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext:
              .: {}
              f:runAsGroup: {}
              f:runAsUser: {}
              f:seccompProfile:
                .: {}
                f:type: {}
            f:terminationGracePeriodSeconds: {}
            f:tolerations: {}
            f:volumes:
              .: {}
              k:{"name":"claim-5982f892947ea523"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  .: {}
                  f:claimName: {}
              k:{"name":"claim-80f189984e5ca702"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  .: {}
                  f:claimName: {}
                  f:readOnly: {}
              k:{"name":"config"}:
                .: {}
                f:configMap:
                  .: {}
                  f:defaultMode: {}
                  f:name: {}
                f:name: {}
              k:{"name":"state"}:
                .: {}
                f:emptyDir:
                  .: {}
                  f:medium: {}
                f:name: {}
              k:{"name":"users"}:
                .: {}
                f:name: {}
                f:secret:
                  .: {}
                  f:defaultMode: {}
                  f:optional: {}
                  f:secretName: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: media
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: media, uid: fc495183-67b4-400d-a322-7f38e403b10c}
  resourceVersion: '475'
  uid: ac4b9650-f934-4d47-93e6-959263d2f783
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels: {volumectl.io/smb: media, volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  strategy: {type: Recreate}
  template:
    metadata:
      annotations: {example.com/backup: daily}
      labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: media, volumectl.io/smb-claim-5982f892947ea523: 'true',
        volumectl.io/smb-claim-80f189984e5ca702: 'true', volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: zone
                operator: In
                values: [a]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {volumectl.io/smb-claim-80f189984e5ca702: 'true'}
            topologyKey: kubernetes.io/os
          - labelSelector:
              matchLabels: {volumectl.io/smb-claim-5982f892947ea523: 'true'}
            topologyKey: kubernetes.io/os
      automountServiceAccountToken: false
      containers:
      - env:
        - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: 2a5bb3bfe1eec1c755bf545f3903260f3dc6386071e942fda50bbf2512c8c368}
        - {name: TZ, value: Europe/Paris}
        image: example.com/smb:2
        imagePullPolicy: IfNotPresent
        name: smb
        ports:
        - {containerPort: 445, name: smb, protocol: TCP}
        readinessProbe:
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        resources:
          limits: {memory: 1Gi}
          requests: {cpu: 500m}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add: [NET_BIND_SERVICE, SETGID, SETUID]
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 600
          periodSeconds: 1
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
        - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
        - {mountPath: /run/samba, name: state}
        - {mountPath: /shares/0, name: claim-5982f892947ea523, subPath: '2024'}
        - {mountPath: /shares/1, name: claim-80f189984e5ca702, readOnly: true}
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux, role: storage}
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        runAsGroup: 0
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      tolerations:
      - {effect: NoSchedule, key: storage, operator: Exists}
      volumes:
      - configMap: {defaultMode: 292, name: media}
        name: config
      - name: users
        secret: {defaultMode: 256, optional: true, secretName: users}
      - emptyDir: {medium: Memory}
        name: state
      - name: claim-80f189984e5ca702
        persistentVolumeClaim: {claimName: music, readOnly: true}
      - name: claim-5982f892947ea523
        persistentVolumeClaim: {claimName: scans}
status:
  availableReplicas: 1
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:39Z', lastUpdateTime: '2026-12-29T21:48:39Z', message: Deployment has
      minimum availability., reason: MinimumReplicasAvailable, status: 'True', type: Available}
  - {lastTransitionTime: '2026-12-29T21:48:39Z', lastUpdateTime: '2026-12-29T21:48:39Z', message: ReplicaSet "media-6cc45548ff"
      has successfully progressed., reason: NewReplicaSetAvailable, status: 'True', type: Progressing}
  observedGeneration: 1
  readyReplicas: 1
  replicas: 1
  updatedReplicas: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/revision: {}
      f:status:
        f:conditions:
          .: {}
          k:{"type":"Available"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"d009e750-7986-4fd9-b041-808d981fc8ac"}: {}
      f:spec:
        f:progressDeadlineSeconds: {}
        f:replicas: {}
        f:revisionHistoryLimit: {}
        f:selector: {}
        f:strategy:
          f:type: {}
        f:template:
          f:metadata:
            f:labels:
              .: {}
              f:app.kubernetes.io/managed-by: {}
              f:volumectl.io/smb: {}
              f:volumectl.io/smb-uid: {}
          f:spec:
            f:automountServiceAccountToken: {}
            f:containers:
              k:{"name":"smb"}:
                .: {}
                f:env:
                  .: {}
                  k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:ports:
                  .: {}
                  k:{"containerPort":445,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                    f:name: {}
                    f:protocol: {}
                f:readinessProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:resources: {}
                f:securityContext:
                  .: {}
                  f:allowPrivilegeEscalation: {}
                  f:capabilities:
                    .: {}
                    f:add: {}
                    f:drop: {}
                  f:readOnlyRootFilesystem: {}
                f:startupProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/etc/volumectl/config"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/etc/volumectl/users"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/run/samba"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
            f:dnsPolicy: {}
            f:enableServiceLinks: {}
            f:nodeSelector: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext:
              .: {}
              f:runAsGroup: {}
              f:runAsUser: {}
              f:seccompProfile:
                .: {}
                f:type: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              .: {}
              k:{"name":"config"}:
                .: {}
                f:configMap:
                  .: {}
                  f:defaultMode: {}
                  f:name: {}
                f:name: {}
              k:{"name":"state"}:
                .: {}
                f:emptyDir:
                  .: {}
                  f:medium: {}
                f:name: {}
              k:{"name":"users"}:
                .: {}
                f:name: {}
                f:secret:
                  .: {}
                  f:defaultMode: {}
                  f:optional: {}
                  f:secretName: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: second
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: second, uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  resourceVersion: '428'
  uid: cb0f459d-cb7a-49e2-b42e-fe25c6c0d468
spec:
  progressDeadlineSeconds: 600
  replicas: 0
  revisionHistoryLimit: 2
  selector:
    matchLabels: {volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
    spec:
      automountServiceAccountToken: false
      containers:
      - env:
        - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: d31a72f01c720640c7b8b342b172eef2f7374507c58ecf3e9fda625bc1eb6f86}
        image: example.com/smb:1
        imagePullPolicy: IfNotPresent
        name: smb
        ports:
        - {containerPort: 445, name: smb, protocol: TCP}
        readinessProbe:
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        resources: {}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add: [NET_BIND_SERVICE, SETGID, SETUID]
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 600
          periodSeconds: 1
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
        - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
        - {mountPath: /run/samba, name: state}
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        runAsGroup: 0
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      volumes:
      - configMap: {defaultMode: 292, name: second}
        name: config
      - name: users
        secret: {defaultMode: 256, optional: true, secretName: smb-users}
      - emptyDir: {medium: Memory}
        name: state
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:38Z', lastUpdateTime: '2026-12-29T21:48:38Z', message: Deployment has
      minimum availability., reason: MinimumReplicasAvailable, status: 'True', type: Available}
  - {lastTransitionTime: '2026-12-29T21:48:38Z', lastUpdateTime: '2026-12-29T21:48:38Z', message: ReplicaSet "second-6844745bdd"
      has successfully progressed., reason: NewReplicaSetAvailable, status: 'True', type: Progressing}
  observedGeneration: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"web"}:
                .: {}
                f:image: {}
                f:name: {}
                f:volumeMounts:
                  k:{"mountPath":"/data"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
            f:nodeName: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              k:{"name":"data"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  f:claimName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/revision: {}
      f:status:
        f:conditions:
          .: {}
          k:{"type":"Available"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:replicas: {}
        f:unavailableReplicas: {}
        f:updatedReplicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: web
  namespace: shop
  resourceVersion: '294'
  uid: 27d8d638-7458-4e9f-a0cc-ad7fb8cd2920
spec:
  progressDeadlineSeconds: 600
  replicas: 3
  revisionHistoryLimit: 10
  selector:
    matchLabels: {app: web}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
    type: RollingUpdate
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - image: example.com/web
        imagePullPolicy: Always
        name: web
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /data, name: data, readOnly: true}
      dnsPolicy: ClusterFirst
      nodeName: node-b
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 0
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: images}
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T21:48:35Z', lastUpdateTime: '2026-12-29T21:48:35Z', message: Deployment does
      not have minimum availability., reason: MinimumReplicasUnavailable, status: 'False', type: Available}
  - {lastTransitionTime: '2026-12-29T21:48:35Z', lastUpdateTime: '2026-12-29T21:48:35Z', message: ReplicaSet "web-646b54744c"
      is progressing., reason: ReplicaSetUpdated, status: 'True', type: Progressing}
  observedGeneration: 1
  replicas: 3
  unavailableReplicas: 3
  updatedReplicas: 3
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '1', deployment.kubernetes.io/max-replicas: '1', deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 5ff85c7c4, volumectl.io/smb: files, volumectl.io/smb-claim-9b16b44d0e0a5cac: 'true',
    volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/desired-replicas: {}
          f:deployment.kubernetes.io/max-replicas: {}
          f:deployment.kubernetes.io/revision: {}
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:pod-template-hash: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-claim-9b16b44d0e0a5cac: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"0648e7fc-a658-4c61-a527-857393fcffcd"}: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              .: {}
              f:app.kubernetes.io/managed-by: {}
              f:pod-template-hash: {}
              f:volumectl.io/smb: {}
              f:volumectl.io/smb-claim-9b16b44d0e0a5cac: {}
              f:volumectl.io/smb-uid: {}
          f:spec:
            f:affinity:
              .: {}
              f:podAntiAffinity:
                .: {}
                f:requiredDuringSchedulingIgnoredDuringExecution: {}
            f:automountServiceAccountToken: {}
            f:containers:
              k:{"name":"smb"}:
                .: {}
                f:env:
                  .: {}
                  k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:ports:
                  .: {}
                  k:{"containerPort":445,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                    f:name: {}
                    f:protocol: {}
                f:readinessProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:resources: {}
                f:securityContext:
                  .: {}
                  f:allowPrivilegeEscalation: {}
                  f:capabilities:
                    .: {}
                    f:add: {}
                    f:drop: {}
                  f:readOnlyRootFilesystem: {}
                f:startupProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/etc/volumectl/config"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/etc/volumectl/users"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/run/samba"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                  k:{"mountPath":"/shares/0"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                  k:{"mountPath":"/shares/1"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                    f:subPath: {}
            f:dnsPolicy: {}
            f:enableServiceLinks: {}
            f:nodeSelector: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext:
              .: {}
              f:runAsGroup: {}
              f:runAsUser: {}
              f:seccompProfile:
                .: {}
                f:type: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              .: {}
              k:{"name":"claim-9b16b44d0e0a5cac"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  .: {}
                  f:claimName: {}
              k:{"name":"config"}:
                .: {}
                f:configMap:
                  .: {}
                  f:defaultMode: {}
                  f:name: {}
                f:name: {}
              k:{"name":"state"}:
                .: {}
                f:emptyDir:
                  .: {}
                  f:medium: {}
                f:name: {}
              k:{"name":"users"}:
                .: {}
                f:name: {}
                f:secret:
                  .: {}
                  f:defaultMode: {}
                  f:optional: {}
                  f:secretName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:38Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:fullyLabeledReplicas: {}
        f:observedGeneration: {}
        f:replicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: files-5ff85c7c4
  namespace: office
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: files, uid: 0648e7fc-a658-4c61-a527-857393fcffcd}
  resourceVersion: '444'
  uid: f973d13d-64d5-48e9-b8de-f7f12ebb4aa6
spec:
  replicas: 1
  selector:
    matchLabels: {pod-template-hash: 5ff85c7c4, volumectl.io/smb: files, volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  template:
    metadata:
      labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 5ff85c7c4, volumectl.io/smb: files, volumectl.io/smb-claim-9b16b44d0e0a5cac: 'true',
        volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {volumectl.io/smb-claim-9b16b44d0e0a5cac: 'true'}
            topologyKey: kubernetes.io/os
      automountServiceAccountToken: false
      containers:
      - env:
        - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: b9f7edb9e2a22f9a6230cae2f6be18436e69d461bf0388c3221ed21213a361cb}
        image: example.com/smb:1
        imagePullPolicy: IfNotPresent
        name: smb
        ports:
        - {containerPort: 445, name: smb, protocol: TCP}
        readinessProbe:
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        resources: {}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add: [NET_BIND_SERVICE, SETGID, SETUID]
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 600
          periodSeconds: 1
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
        - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
        - {mountPath: /run/samba, name: state}
        - {mountPath: /shares/0, name: claim-9b16b44d0e0a5cac}
        - {mountPath: /shares/1, name: claim-9b16b44d0e0a5cac, readOnly: true, subPath: handbook}
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        runAsGroup: 0
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      volumes:
      - configMap: {defaultMode: 292, name: files}
        name: config
      - name: users
        secret: {defaultMode: 256, optional: true, secretName: smb-users}
      - emptyDir: {medium: Memory}
        name: state
      - name: claim-9b16b44d0e0a5cac
        persistentVolumeClaim: {claimName: documents}
status: {fullyLabeledReplicas: 1, observedGeneration: 1, replicas: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '1', deployment.kubernetes.io/max-replicas: '1', deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 6cc45548ff, volumectl.io/smb: media, volumectl.io/smb-claim-5982f892947ea523: 'true',
    volumectl.io/smb-claim-80f189984e5ca702: 'true', volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/desired-replicas: {}
          f:deployment.kubernetes.io/max-replicas: {}
          f:deployment.kubernetes.io/revision: {}
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:pod-template-hash: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-claim-5982f892947ea523: {}
          f:volumectl.io/smb-claim-80f189984e5ca702: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"ac4b9650-f934-4d47-93e6-959263d2f783"}: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:annotations:
              .: {}
              f:example.com/backup: {}
            f:labels:
              .: {}
              f:app.kubernetes.io/managed-by: {}
              f:pod-template-hash: {}
              f:volumectl.io/smb: {}
              f:volumectl.io/smb-claim-5982f892947ea523: {}
              f:volumectl.io/smb-claim-80f189984e5ca702: {}
              f:volumectl.io/smb-uid: {}
          f:spec:
            f:affinity:
              .: {}
              f:nodeAffinity:
                .: {}
                f:requiredDuringSchedulingIgnoredDuringExecution: {}
              f:podAntiAffinity:
                .: {}
                f:requiredDuringSchedulingIgnoredDuringExecution: {}
            f:automountServiceAccountToken: {}
            f:containers:
              k:{"name":"smb"}:
                .: {}
                f:env:
                  .: {}
                  k:{"name":"TZ"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                  k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:ports:
                  .: {}
                  k:{"containerPort":445,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                    f:name: {}
                    f:protocol: {}
                f:readinessProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:resources:
                  .: {}
                  f:limits:
                    .: {}
                    f:memory: {}
                  f:requests:
                    .: {}
                    f:cpu: {}
                f:securityContext:
                  .: {}
                  f:allowPrivilegeEscalation: {}
                  f:capabilities:
                    .: {}
                    f:add: {}
                    f:drop: {}
                  f:readOnlyRootFilesystem: {}
                f:startupProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/etc/volumectl/config"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/etc/volumectl/users"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/run/samba"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                  k:{"mountPath":"/shares/0"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:subPath: {}
                  k:{"mountPath":"/shares/1"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
            f:dnsPolicy: {}
            f:enableServiceLinks: {}
            f:nodeSelector: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext:
              .: {}
              f:runAsGroup: {}
              f:runAsUser: {}
              f:seccompProfile:
                .: {}
                f:type: {}
            f:terminationGracePeriodSeconds: {}
            f:tolerations: {}
            f:volumes:
              .: {}
              k:{"name":"claim-5982f892947ea523"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  .: {}
                  f:claimName: {}
              k:{"name":"claim-80f189984e5ca702"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  .: {}
                  f:claimName: {}
                  f:readOnly: {}
              k:{"name":"config"}:
                .: {}
                f:configMap:
                  .: {}
                  f:defaultMode: {}
                  f:name: {}
                f:name: {}
              k:{"name":"state"}:
                .: {}
                f:emptyDir:
                  .: {}
                  f:medium: {}
                f:name: {}
              k:{"name":"users"}:
                .: {}
                f:name: {}
                f:secret:
                  .: {}
                  f:defaultMode: {}
                  f:optional: {}
                  f:secretName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:availableReplicas: {}
        f:fullyLabeledReplicas: {}
        f:observedGeneration: {}
        f:readyReplicas: {}
        f:replicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:39Z'
  name: media-6cc45548ff
  namespace: office
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: media, uid: ac4b9650-f934-4d47-93e6-959263d2f783}
  resourceVersion: '474'
  uid: 529bbf4b-3397-48d9-86b9-0a5ce80d9cee
spec:
  replicas: 1
  selector:
    matchLabels: {pod-template-hash: 6cc45548ff, volumectl.io/smb: media, volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  template:
    metadata:
      annotations: {example.com/backup: daily}
      labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 6cc45548ff, volumectl.io/smb: media,
        volumectl.io/smb-claim-5982f892947ea523: 'true', volumectl.io/smb-claim-80f189984e5ca702: 'true', volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: zone
                operator: In
                values: [a]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {volumectl.io/smb-claim-80f189984e5ca702: 'true'}
            topologyKey: kubernetes.io/os
          - labelSelector:
              matchLabels: {volumectl.io/smb-claim-5982f892947ea523: 'true'}
            topologyKey: kubernetes.io/os
      automountServiceAccountToken: false
      containers:
      - env:
        - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: 2a5bb3bfe1eec1c755bf545f3903260f3dc6386071e942fda50bbf2512c8c368}
        - {name: TZ, value: Europe/Paris}
        image: example.com/smb:2
        imagePullPolicy: IfNotPresent
        name: smb
        ports:
        - {containerPort: 445, name: smb, protocol: TCP}
        readinessProbe:
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        resources:
          limits: {memory: 1Gi}
          requests: {cpu: 500m}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add: [NET_BIND_SERVICE, SETGID, SETUID]
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 600
          periodSeconds: 1
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
        - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
        - {mountPath: /run/samba, name: state}
        - {mountPath: /shares/0, name: claim-5982f892947ea523, subPath: '2024'}
        - {mountPath: /shares/1, name: claim-80f189984e5ca702, readOnly: true}
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux, role: storage}
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        runAsGroup: 0
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      tolerations:
      - {effect: NoSchedule, key: storage, operator: Exists}
      volumes:
      - configMap: {defaultMode: 292, name: media}
        name: config
      - name: users
        secret: {defaultMode: 256, optional: true, secretName: users}
      - emptyDir: {medium: Memory}
        name: state
      - name: claim-80f189984e5ca702
        persistentVolumeClaim: {claimName: music, readOnly: true}
      - name: claim-5982f892947ea523
        persistentVolumeClaim: {claimName: scans}
status: {availableReplicas: 1, fullyLabeledReplicas: 1, observedGeneration: 1, readyReplicas: 1, replicas: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '0', deployment.kubernetes.io/max-replicas: '0', deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:38Z'
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 6844745bdd, volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/desired-replicas: {}
          f:deployment.kubernetes.io/max-replicas: {}
          f:deployment.kubernetes.io/revision: {}
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:pod-template-hash: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"cb0f459d-cb7a-49e2-b42e-fe25c6c0d468"}: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              .: {}
              f:app.kubernetes.io/managed-by: {}
              f:pod-template-hash: {}
              f:volumectl.io/smb: {}
              f:volumectl.io/smb-uid: {}
          f:spec:
            f:automountServiceAccountToken: {}
            f:containers:
              k:{"name":"smb"}:
                .: {}
                f:env:
                  .: {}
                  k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:ports:
                  .: {}
                  k:{"containerPort":445,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                    f:name: {}
                    f:protocol: {}
                f:readinessProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:resources: {}
                f:securityContext:
                  .: {}
                  f:allowPrivilegeEscalation: {}
                  f:capabilities:
                    .: {}
                    f:add: {}
                    f:drop: {}
                  f:readOnlyRootFilesystem: {}
                f:startupProbe:
                  .: {}
                  f:failureThreshold: {}
                  f:periodSeconds: {}
                  f:successThreshold: {}
                  f:tcpSocket:
                    .: {}
                    f:port: {}
                  f:timeoutSeconds: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/etc/volumectl/config"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/etc/volumectl/users"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
                  k:{"mountPath":"/run/samba"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
            f:dnsPolicy: {}
            f:enableServiceLinks: {}
            f:nodeSelector: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext:
              .: {}
              f:runAsGroup: {}
              f:runAsUser: {}
              f:seccompProfile:
                .: {}
                f:type: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              .: {}
              k:{"name":"config"}:
                .: {}
                f:configMap:
                  .: {}
                  f:defaultMode: {}
                  f:name: {}
                f:name: {}
              k:{"name":"state"}:
                .: {}
                f:emptyDir:
                  .: {}
                  f:medium: {}
                f:name: {}
              k:{"name":"users"}:
                .: {}
                f:name: {}
                f:secret:
                  .: {}
                  f:defaultMode: {}
                  f:optional: {}
                  f:secretName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:38Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:observedGeneration: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:38Z'
  name: second-6844745bdd
  namespace: office
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: second, uid: cb0f459d-cb7a-49e2-b42e-fe25c6c0d468}
  resourceVersion: '422'
  uid: c7b2e8a1-0cb1-4d5a-bc7d-054aefc44b65
spec:
  replicas: 0
  selector:
    matchLabels: {pod-template-hash: 6844745bdd, volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  template:
    metadata:
      labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 6844745bdd, volumectl.io/smb: second,
        volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
    spec:
      automountServiceAccountToken: false
      containers:
      - env:
        - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: d31a72f01c720640c7b8b342b172eef2f7374507c58ecf3e9fda625bc1eb6f86}
        image: example.com/smb:1
        imagePullPolicy: IfNotPresent
        name: smb
        ports:
        - {containerPort: 445, name: smb, protocol: TCP}
        readinessProbe:
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        resources: {}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add: [NET_BIND_SERVICE, SETGID, SETUID]
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 600
          periodSeconds: 1
          successThreshold: 1
          tcpSocket: {port: 445}
          timeoutSeconds: 1
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
        - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
        - {mountPath: /run/samba, name: state}
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        runAsGroup: 0
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      volumes:
      - configMap: {defaultMode: 292, name: second}
        name: config
      - name: users
        secret: {defaultMode: 256, optional: true, secretName: smb-users}
      - emptyDir: {medium: Memory}
        name: state
status: {observedGeneration: 1, replicas: 0}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '3', deployment.kubernetes.io/max-replicas: '4', deployment.kubernetes.io/revision: '1'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  labels: {app: web, pod-template-hash: 646b54744c}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/desired-replicas: {}
          f:deployment.kubernetes.io/max-replicas: {}
          f:deployment.kubernetes.io/revision: {}
        f:labels:
          .: {}
          f:app: {}
          f:pod-template-hash: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"27d8d638-7458-4e9f-a0cc-ad7fb8cd2920"}: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              .: {}
              f:app: {}
              f:pod-template-hash: {}
          f:spec:
            f:containers:
              k:{"name":"web"}:
                .: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:resources: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/data"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
                    f:readOnly: {}
            f:dnsPolicy: {}
            f:nodeName: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              .: {}
              k:{"name":"data"}:
                .: {}
                f:name: {}
                f:persistentVolumeClaim:
                  .: {}
                  f:claimName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:fullyLabeledReplicas: {}
        f:observedGeneration: {}
        f:replicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:35Z'
  name: web-646b54744c
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: web, uid: 27d8d638-7458-4e9f-a0cc-ad7fb8cd2920}
  resourceVersion: '293'
  uid: dae0959a-c8d0-45c4-bead-ec1b342f8052
spec:
  replicas: 3
  selector:
    matchLabels: {app: web, pod-template-hash: 646b54744c}
  template:
    metadata:
      labels: {app: web, pod-template-hash: 646b54744c}
    spec:
      containers:
      - image: example.com/web
        imagePullPolicy: Always
        name: web
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - {mountPath: /data, name: data, readOnly: true}
      dnsPolicy: ClusterFirst
      nodeName: node-b
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 0
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: images}
status: {fullyLabeledReplicas: 3, observedGeneration: 1, replicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {volumectl.io/managed-metadata: '{"version":1,"labels":{"backup":{"digest":"2a3b62b53ddb9f16","policies":["trace-ledgers"]}}}'}
  creationTimestamp: '2026-12-29T21:48:35Z'
  generation: 1
  labels: {app: ledger, backup: nightly, team: payments}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app: {}
          f:team: {}
      f:spec:
        f:containers:
          k:{"name":"ledger"}:
            .: {}
            f:image: {}
            f:name: {}
            f:volumeMounts:
              k:{"mountPath":"/data"}:
                .: {}
                f:mountPath: {}
                f:name: {}
        f:nodeName: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          k:{"name":"data"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              f:claimName: {}
    manager: user
    operation: Apply
    time: '2026-12-29T21:48:35Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:volumectl.io/managed-metadata: {}
        f:labels:
          f:backup: {}
    manager: volumectl/meta-manager.pod
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: ledger-0
  namespace: billing
  resourceVersion: '362'
  uid: 0bde2539-4246-434c-b84b-ba1a263d1a58
spec:
  containers:
  - image: example.com/ledger
    imagePullPolicy: Always
    name: ledger
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /data, name: data}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 0
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: ledger}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  generateName: files-5ff85c7c4-
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 5ff85c7c4, volumectl.io/smb: files, volumectl.io/smb-claim-9b16b44d0e0a5cac: 'true',
    volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:generateName: {}
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:pod-template-hash: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-claim-9b16b44d0e0a5cac: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"f973d13d-64d5-48e9-b8de-f7f12ebb4aa6"}: {}
      f:spec:
        f:affinity:
          .: {}
          f:podAntiAffinity:
            .: {}
            f:requiredDuringSchedulingIgnoredDuringExecution: {}
        f:automountServiceAccountToken: {}
        f:containers:
          k:{"name":"smb"}:
            .: {}
            f:env:
              .: {}
              k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                .: {}
                f:name: {}
                f:value: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:ports:
              .: {}
              k:{"containerPort":445,"protocol":"TCP"}:
                .: {}
                f:containerPort: {}
                f:name: {}
                f:protocol: {}
            f:readinessProbe:
              .: {}
              f:failureThreshold: {}
              f:periodSeconds: {}
              f:successThreshold: {}
              f:tcpSocket:
                .: {}
                f:port: {}
              f:timeoutSeconds: {}
            f:resources: {}
            f:securityContext:
              .: {}
              f:allowPrivilegeEscalation: {}
              f:capabilities:
                .: {}
                f:add: {}
                f:drop: {}
              f:readOnlyRootFilesystem: {}
            f:startupProbe:
              .: {}
              f:failureThreshold: {}
              f:periodSeconds: {}
              f:successThreshold: {}
              f:tcpSocket:
                .: {}
                f:port: {}
              f:timeoutSeconds: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/etc/volumectl/config"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
              k:{"mountPath":"/etc/volumectl/users"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
              k:{"mountPath":"/run/samba"}:
                .: {}
                f:mountPath: {}
                f:name: {}
              k:{"mountPath":"/shares/0"}:
                .: {}
                f:mountPath: {}
                f:name: {}
              k:{"mountPath":"/shares/1"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
                f:subPath: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:nodeSelector: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext:
          .: {}
          f:runAsGroup: {}
          f:runAsUser: {}
          f:seccompProfile:
            .: {}
            f:type: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          .: {}
          k:{"name":"claim-9b16b44d0e0a5cac"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
          k:{"name":"config"}:
            .: {}
            f:configMap:
              .: {}
              f:defaultMode: {}
              f:name: {}
            f:name: {}
          k:{"name":"state"}:
            .: {}
            f:emptyDir:
              .: {}
              f:medium: {}
            f:name: {}
          k:{"name":"users"}:
            .: {}
            f:name: {}
            f:secret:
              .: {}
              f:defaultMode: {}
              f:optional: {}
              f:secretName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: files-5ff85c7c4-wx87n
  namespace: office
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: files-5ff85c7c4, uid: f973d13d-64d5-48e9-b8de-f7f12ebb4aa6}
  resourceVersion: '430'
  uid: 81cc499c-e5b1-4d3b-9b04-8a4319b1e033
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector:
          matchLabels: {volumectl.io/smb-claim-9b16b44d0e0a5cac: 'true'}
        topologyKey: kubernetes.io/os
  automountServiceAccountToken: false
  containers:
  - env:
    - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: b9f7edb9e2a22f9a6230cae2f6be18436e69d461bf0388c3221ed21213a361cb}
    image: example.com/smb:1
    imagePullPolicy: IfNotPresent
    name: smb
    ports:
    - {containerPort: 445, name: smb, protocol: TCP}
    readinessProbe:
      failureThreshold: 3
      periodSeconds: 10
      successThreshold: 1
      tcpSocket: {port: 445}
      timeoutSeconds: 1
    resources: {}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        add: [NET_BIND_SERVICE, SETGID, SETUID]
        drop: [ALL]
      readOnlyRootFilesystem: true
    startupProbe:
      failureThreshold: 600
      periodSeconds: 1
      successThreshold: 1
      tcpSocket: {port: 445}
      timeoutSeconds: 1
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
    - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
    - {mountPath: /run/samba, name: state}
    - {mountPath: /shares/0, name: claim-9b16b44d0e0a5cac}
    - {mountPath: /shares/1, name: claim-9b16b44d0e0a5cac, readOnly: true, subPath: handbook}
  dnsPolicy: ClusterFirst
  enableServiceLinks: false
  nodeSelector: {kubernetes.io/os: linux}
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext:
    runAsGroup: 0
    runAsUser: 0
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - configMap: {defaultMode: 292, name: files}
    name: config
  - name: users
    secret: {defaultMode: 256, optional: true, secretName: smb-users}
  - emptyDir: {medium: Memory}
    name: state
  - name: claim-9b16b44d0e0a5cac
    persistentVolumeClaim: {claimName: documents}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {example.com/backup: daily}
  creationTimestamp: '2026-12-29T21:48:39Z'
  generateName: media-6cc45548ff-
  generation: 1
  labels: {app.kubernetes.io/managed-by: volumectl, pod-template-hash: 6cc45548ff, volumectl.io/smb: media, volumectl.io/smb-claim-5982f892947ea523: 'true',
    volumectl.io/smb-claim-80f189984e5ca702: 'true', volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:example.com/backup: {}
        f:generateName: {}
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:pod-template-hash: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-claim-5982f892947ea523: {}
          f:volumectl.io/smb-claim-80f189984e5ca702: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"529bbf4b-3397-48d9-86b9-0a5ce80d9cee"}: {}
      f:spec:
        f:affinity:
          .: {}
          f:nodeAffinity:
            .: {}
            f:requiredDuringSchedulingIgnoredDuringExecution: {}
          f:podAntiAffinity:
            .: {}
            f:requiredDuringSchedulingIgnoredDuringExecution: {}
        f:automountServiceAccountToken: {}
        f:containers:
          k:{"name":"smb"}:
            .: {}
            f:env:
              .: {}
              k:{"name":"TZ"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"VOLUMECTL_SMB_CONFIG_SHA256"}:
                .: {}
                f:name: {}
                f:value: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:ports:
              .: {}
              k:{"containerPort":445,"protocol":"TCP"}:
                .: {}
                f:containerPort: {}
                f:name: {}
                f:protocol: {}
            f:readinessProbe:
              .: {}
              f:failureThreshold: {}
              f:periodSeconds: {}
              f:successThreshold: {}
              f:tcpSocket:
                .: {}
                f:port: {}
              f:timeoutSeconds: {}
            f:resources:
              .: {}
              f:limits:
                .: {}
                f:memory: {}
              f:requests:
                .: {}
                f:cpu: {}
                f:memory: {}
            f:securityContext:
              .: {}
              f:allowPrivilegeEscalation: {}
              f:capabilities:
                .: {}
                f:add: {}
                f:drop: {}
              f:readOnlyRootFilesystem: {}
            f:startupProbe:
              .: {}
              f:failureThreshold: {}
              f:periodSeconds: {}
              f:successThreshold: {}
              f:tcpSocket:
                .: {}
                f:port: {}
              f:timeoutSeconds: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/etc/volumectl/config"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
              k:{"mountPath":"/etc/volumectl/users"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
              k:{"mountPath":"/run/samba"}:
                .: {}
                f:mountPath: {}
                f:name: {}
              k:{"mountPath":"/shares/0"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:subPath: {}
              k:{"mountPath":"/shares/1"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:nodeSelector: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext:
          .: {}
          f:runAsGroup: {}
          f:runAsUser: {}
          f:seccompProfile:
            .: {}
            f:type: {}
        f:terminationGracePeriodSeconds: {}
        f:tolerations: {}
        f:volumes:
          .: {}
          k:{"name":"claim-5982f892947ea523"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
          k:{"name":"claim-80f189984e5ca702"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
              f:readOnly: {}
          k:{"name":"config"}:
            .: {}
            f:configMap:
              .: {}
              f:defaultMode: {}
              f:name: {}
            f:name: {}
          k:{"name":"state"}:
            .: {}
            f:emptyDir:
              .: {}
              f:medium: {}
            f:name: {}
          k:{"name":"users"}:
            .: {}
            f:name: {}
            f:secret:
              .: {}
              f:defaultMode: {}
              f:optional: {}
              f:secretName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:39Z'
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          .: {}
          k:{"type":"Ready"}:
            .: {}
            f:lastProbeTime: {}
            f:lastTransitionTime: {}
            f:status: {}
            f:type: {}
        f:phase: {}
    manager: user
    operation: Update
    subresource: status
    time: '2026-12-29T21:48:39Z'
  name: media-6cc45548ff-w5qbq
  namespace: office
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: media-6cc45548ff,
    uid: 529bbf4b-3397-48d9-86b9-0a5ce80d9cee}
  resourceVersion: '470'
  uid: 1bffd690-6b61-4bf1-a929-1cb673c6cf6a
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: zone
            operator: In
            values: [a]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector:
          matchLabels: {volumectl.io/smb-claim-80f189984e5ca702: 'true'}
        topologyKey: kubernetes.io/os
      - labelSelector:
          matchLabels: {volumectl.io/smb-claim-5982f892947ea523: 'true'}
        topologyKey: kubernetes.io/os
  automountServiceAccountToken: false
  containers:
  - env:
    - {name: VOLUMECTL_SMB_CONFIG_SHA256, value: 2a5bb3bfe1eec1c755bf545f3903260f3dc6386071e942fda50bbf2512c8c368}
    - {name: TZ, value: Europe/Paris}
    image: example.com/smb:2
    imagePullPolicy: IfNotPresent
    name: smb
    ports:
    - {containerPort: 445, name: smb, protocol: TCP}
    readinessProbe:
      failureThreshold: 3
      periodSeconds: 10
      successThreshold: 1
      tcpSocket: {port: 445}
      timeoutSeconds: 1
    resources:
      limits: {memory: 1Gi}
      requests: {cpu: 500m, memory: 1Gi}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        add: [NET_BIND_SERVICE, SETGID, SETUID]
        drop: [ALL]
      readOnlyRootFilesystem: true
    startupProbe:
      failureThreshold: 600
      periodSeconds: 1
      successThreshold: 1
      tcpSocket: {port: 445}
      timeoutSeconds: 1
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /etc/volumectl/config, name: config, readOnly: true}
    - {mountPath: /etc/volumectl/users, name: users, readOnly: true}
    - {mountPath: /run/samba, name: state}
    - {mountPath: /shares/0, name: claim-5982f892947ea523, subPath: '2024'}
    - {mountPath: /shares/1, name: claim-80f189984e5ca702, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: false
  nodeSelector: {kubernetes.io/os: linux, role: storage}
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext:
    runAsGroup: 0
    runAsUser: 0
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoSchedule, key: storage, operator: Exists}
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - configMap: {defaultMode: 292, name: media}
    name: config
  - name: users
    secret: {defaultMode: 256, optional: true, secretName: users}
  - emptyDir: {medium: Memory}
    name: state
  - name: claim-80f189984e5ca702
    persistentVolumeClaim: {claimName: music, readOnly: true}
  - name: claim-5982f892947ea523
    persistentVolumeClaim: {claimName: scans}
status:
  conditions:
  - {lastProbeTime: null, lastTransitionTime: null, status: 'True', type: Ready}
  phase: Running
  qosClass: Burstable
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {example.com/owner: Zoë}
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  labels: {app: mail, team: parcels}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:example.com/owner: {}
        f:labels:
          .: {}
          f:app: {}
          f:team: {}
      f:spec:
        f:containers:
          k:{"name":"main"}:
            .: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:resources: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/v0"}:
                .: {}
                f:mountPath: {}
                f:name: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:nodeName: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          .: {}
          k:{"name":"v0"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: parcels
  namespace: office
  resourceVersion: '491'
  uid: 8de3796b-dcf5-41c6-92f3-0db8d1f5eb3e
spec:
  containers:
  - image: example.com/app
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /v0, name: v0}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-b
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 0
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: v0
    persistentVolumeClaim: {claimName: mail}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {example.com/owner: Zoë}
  creationTimestamp: '2026-12-29T21:48:39Z'
  generation: 1
  labels: {app: mail, team: post}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:example.com/owner: {}
        f:labels:
          .: {}
          f:app: {}
          f:team: {}
      f:spec:
        f:containers:
          k:{"name":"main"}:
            .: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:resources: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/v0"}:
                .: {}
                f:mountPath: {}
                f:name: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:nodeName: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          .: {}
          k:{"name":"v0"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
    manager: user
    operation: Update
    time: '2026-12-29T21:48:39Z'
  name: post
  namespace: office
  resourceVersion: '490'
  uid: 6d0786f2-bc9d-4b28-905c-2ba4a5b35875
spec:
  containers:
  - image: example.com/app
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /v0, name: v0}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-b
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 0
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: v0
    persistentVolumeClaim: {claimName: mail}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generateName: orders-
  generation: 1
  labels: {app: orders, apps.kubernetes.io/pod-index: '0', controller-revision-hash: orders-7bf7fd6556, statefulset.kubernetes.io/pod-name: orders-0}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:generateName: {}
        f:labels:
          .: {}
          f:app: {}
          f:apps.kubernetes.io/pod-index: {}
          f:controller-revision-hash: {}
          f:statefulset.kubernetes.io/pod-name: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"6200ea74-6271-4a2a-b054-566595f706e8"}: {}
      f:spec:
        f:containers:
          k:{"name":"orders"}:
            .: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:resources: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/data"}:
                .: {}
                f:mountPath: {}
                f:name: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:hostname: {}
        f:nodeName: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          .: {}
          k:{"name":"data"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  name: orders-0
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: StatefulSet, name: orders, uid: 6200ea74-6271-4a2a-b054-566595f706e8}
  resourceVersion: '272'
  uid: 1a4d95f4-93aa-4ca2-aa5e-897ef85c9626
spec:
  containers:
  - image: example.com/orders
    imagePullPolicy: Always
    name: orders
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /data, name: data}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: orders-0
  nodeName: node-a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 0
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: orders-db}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generateName: web-646b54744c-
  generation: 1
  labels: {app: web, pod-template-hash: 646b54744c}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:generateName: {}
        f:labels:
          .: {}
          f:app: {}
          f:pod-template-hash: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"dae0959a-c8d0-45c4-bead-ec1b342f8052"}: {}
      f:spec:
        f:containers:
          k:{"name":"web"}:
            .: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:resources: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/data"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:nodeName: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          .: {}
          k:{"name":"data"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  name: web-646b54744c-2n7lp
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: web-646b54744c, uid: dae0959a-c8d0-45c4-bead-ec1b342f8052}
  resourceVersion: '284'
  uid: 02b3fa26-d94a-4295-82c0-c69e643aa52d
spec:
  containers:
  - image: example.com/web
    imagePullPolicy: Always
    name: web
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /data, name: data, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-b
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 0
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: images}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generateName: web-646b54744c-
  generation: 1
  labels: {app: web, pod-template-hash: 646b54744c}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:generateName: {}
        f:labels:
          .: {}
          f:app: {}
          f:pod-template-hash: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"dae0959a-c8d0-45c4-bead-ec1b342f8052"}: {}
      f:spec:
        f:containers:
          k:{"name":"web"}:
            .: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:resources: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/data"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:nodeName: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          .: {}
          k:{"name":"data"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  name: web-646b54744c-6p4q7
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: web-646b54744c, uid: dae0959a-c8d0-45c4-bead-ec1b342f8052}
  resourceVersion: '282'
  uid: f458183f-00d6-4850-8892-2adb8ebb557c
spec:
  containers:
  - image: example.com/web
    imagePullPolicy: Always
    name: web
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /data, name: data, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-b
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 0
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: images}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: '2026-12-29T21:48:35Z'
  generateName: web-646b54744c-
  generation: 1
  labels: {app: web, pod-template-hash: 646b54744c}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:generateName: {}
        f:labels:
          .: {}
          f:app: {}
          f:pod-template-hash: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"dae0959a-c8d0-45c4-bead-ec1b342f8052"}: {}
      f:spec:
        f:containers:
          k:{"name":"web"}:
            .: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:resources: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
            f:volumeMounts:
              .: {}
              k:{"mountPath":"/data"}:
                .: {}
                f:mountPath: {}
                f:name: {}
                f:readOnly: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:nodeName: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext: {}
        f:terminationGracePeriodSeconds: {}
        f:volumes:
          .: {}
          k:{"name":"data"}:
            .: {}
            f:name: {}
            f:persistentVolumeClaim:
              .: {}
              f:claimName: {}
    manager: kube-controller-manager
    operation: Update
    time: '2026-12-29T21:48:35Z'
  name: web-646b54744c-thr76
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: web-646b54744c, uid: dae0959a-c8d0-45c4-bead-ec1b342f8052}
  resourceVersion: '277'
  uid: fa1581b6-2999-46c7-8252-869e15b53eb0
spec:
  containers:
  - image: example.com/web
    imagePullPolicy: Always
    name: web
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /data, name: data, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-b
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 0
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: images}
status: {phase: Pending, qosClass: BestEffort}
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: files, volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"45658e4f-9948-4cce-98d1-c7bcafaec5fd"}: {}
      f:spec:
        f:internalTrafficPolicy: {}
        f:ports:
          .: {}
          k:{"port":445,"protocol":"TCP"}:
            .: {}
            f:name: {}
            f:port: {}
            f:protocol: {}
            f:targetPort: {}
        f:selector: {}
        f:sessionAffinity: {}
        f:type: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: files
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: files, uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  resourceVersion: '410'
  uid: 247eaed2-90c7-41b0-8eb9-537507d9a19a
spec:
  clusterIP: 10.96.164.178
  clusterIPs: [10.96.164.178]
  internalTrafficPolicy: Cluster
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  ports:
  - {name: smb, port: 445, protocol: TCP, targetPort: 445}
  selector: {volumectl.io/smb: files, volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: media, volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"fc495183-67b4-400d-a322-7f38e403b10c"}: {}
      f:spec:
        f:externalTrafficPolicy: {}
        f:internalTrafficPolicy: {}
        f:ports:
          .: {}
          k:{"port":445,"protocol":"TCP"}:
            .: {}
            f:name: {}
            f:port: {}
            f:protocol: {}
            f:targetPort: {}
        f:selector: {}
        f:sessionAffinity: {}
        f:type: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: media
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: media, uid: fc495183-67b4-400d-a322-7f38e403b10c}
  resourceVersion: '455'
  uid: 4d20f474-6553-426b-9e37-d78e075b5bfc
spec:
  clusterIP: 10.96.14.24
  clusterIPs: [10.96.14.24]
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  ports:
  - {name: smb, nodePort: 31202, port: 445, protocol: TCP, targetPort: 445}
  selector: {volumectl.io/smb: media, volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  sessionAffinity: None
  type: NodePort
status:
  loadBalancer: {}
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"d009e750-7986-4fd9-b041-808d981fc8ac"}: {}
      f:spec:
        f:internalTrafficPolicy: {}
        f:ports:
          .: {}
          k:{"port":445,"protocol":"TCP"}:
            .: {}
            f:name: {}
            f:port: {}
            f:protocol: {}
            f:targetPort: {}
        f:selector: {}
        f:sessionAffinity: {}
        f:type: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: second
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: second, uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  resourceVersion: '403'
  uid: d3e1fdd2-0b5d-498c-9dc9-e4b216460c15
spec:
  clusterIP: 10.96.33.12
  clusterIPs: [10.96.33.12]
  internalTrafficPolicy: Cluster
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  ports:
  - {name: smb, port: 445, protocol: TCP, targetPort: 445}
  selector: {volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
---
apiVersion: v1
data: {shares.json: "{\n  \"shares\": [\n    {\n      \"name\": \"documents\",\n      \"directory\": \"0\",\n  \
    \    \"readOnly\": false,\n      \"users\": null\n    },\n    {\n      \"name\": \"handbook\",\n      \"directory\"\
    : \"1\",\n      \"readOnly\": true,\n      \"users\": null\n    }\n  ]\n}\n"}
kind: ConfigMap
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: files, volumectl.io/smb-uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:shares.json: {}
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"45658e4f-9948-4cce-98d1-c7bcafaec5fd"}: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: files
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: files, uid: 45658e4f-9948-4cce-98d1-c7bcafaec5fd}
  resourceVersion: '377'
  uid: c91a4f02-762d-4d26-aeae-a0439945439f
---
apiVersion: v1
data: {shares.json: "{\n  \"shares\": [\n    {\n      \"name\": \"Año 2024\",\n      \"directory\": \"0\",\n   \
    \   \"readOnly\": false,\n      \"users\": [\n        \"alice\"\n      ]\n    },\n    {\n      \"name\": \"\
    music\",\n      \"directory\": \"1\",\n      \"readOnly\": true,\n      \"users\": null\n    }\n  ]\n}\n"}
kind: ConfigMap
metadata:
  creationTimestamp: '2026-12-29T21:48:38Z'
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: media, volumectl.io/smb-uid: fc495183-67b4-400d-a322-7f38e403b10c}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:shares.json: {}
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"fc495183-67b4-400d-a322-7f38e403b10c"}: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:38Z'
  name: media
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: media, uid: fc495183-67b4-400d-a322-7f38e403b10c}
  resourceVersion: '452'
  uid: eb71e476-8fbf-4c66-98fc-cd527bef043f
---
apiVersion: v1
data: {shares.json: "{\n  \"shares\": []\n}\n"}
kind: ConfigMap
metadata:
  creationTimestamp: '2026-12-29T21:48:37Z'
  labels: {app.kubernetes.io/managed-by: volumectl, volumectl.io/smb: second, volumectl.io/smb-uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:shares.json: {}
      f:metadata:
        f:labels:
          .: {}
          f:app.kubernetes.io/managed-by: {}
          f:volumectl.io/smb: {}
          f:volumectl.io/smb-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"d009e750-7986-4fd9-b041-808d981fc8ac"}: {}
    manager: volumectl/smb
    operation: Update
    time: '2026-12-29T21:48:37Z'
  name: second
  namespace: office
  ownerReferences:
  - {apiVersion: volumectl.io/v1alpha1, controller: true, kind: SMB, name: second, uid: d009e750-7986-4fd9-b041-808d981fc8ac}
  resourceVersion: '386'
  uid: fb4ed9e3-163a-44c3-aa2c-b774a412d6c2
