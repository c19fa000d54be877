title: "Trouble and waste: a disk was pulled, a StatefulSet is scaled down, and a claim is deleted"
later:
  - [scale, statefulset/queue, --namespace=jobs, --replicas=1]
  - [delete, pod/report, pvc/report, --namespace=jobs]
  - [wait, pv/jobs-report, "--for=jsonpath={.status.phase}=Released"]
volumectl:
  - [volumes, --all-namespaces]
  - [volumes, --orphaned]
  - [disks]
---
apiVersion: v1
kind: Namespace
metadata: {name: jobs}
---
apiVersion: volumectl.io/v1alpha1
kind: MetadataPolicy
metadata: {name: trace-reports}
spec:
  podSelector: {matchLabels: {app: report}}
  labels: [app, team]
---
apiVersion: volumectl.io/v1alpha1
kind: LocalDisk
metadata: {name: node-b-pulled}
spec: {nodeName: node-b}
status: {state: Inactive, devicePath: /dev/sdb, capacityBytes: 2000398934016, type: HDD, signatures: [xfs]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: jobs-queue-0}
spec:
  capacity: {storage: 1800Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /dev/sdb}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-b]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-queue-0, namespace: jobs, labels: {app: queue}}
spec:
  volumeName: jobs-queue-0
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 500Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: jobs-queue-1}
spec:
  capacity: {storage: 500Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /srv/queue-1}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-queue-1, namespace: jobs, labels: {app: queue}}
spec:
  volumeName: jobs-queue-1
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 500Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue, namespace: jobs}
spec:
  replicas: 2
  # No pod ever gets ready here.
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: queue}}
  template:
    metadata: {labels: {app: queue}}
    spec:
      nodeName: node-b
      terminationGracePeriodSeconds: 0
      containers:
        - name: queue
          image: example.com/queue
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 500Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: jobs-report}
spec:
  capacity: {storage: 200Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /srv/report}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: report, namespace: jobs}
spec:
  volumeName: jobs-report
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 200Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: report
  namespace: jobs
  labels: {app: report, team: finance}
spec:
  nodeName: node-a
  terminationGracePeriodSeconds: 0
  containers:
    - name: report
      image: example.com/report
      volumeMounts: [{name: data, mountPath: /data}]
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: report}}
