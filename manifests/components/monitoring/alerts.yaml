# docs/operations.md says what to do about each alert.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: volumectl
  namespace: volumectl-system
  labels:
    app.kubernetes.io/name: volumectl
spec:
  groups:
  - name: volumectl
    rules:
    # With no manager to scrape, none of the other alerts can fire.
    - alert: VolumectlDown
      expr: max by (namespace, service) (up{job="volumectl"}) == 0 or absent(up{job="volumectl"})
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No replica of a volumectl manager can be scraped.
    - alert: VolumectlNoLeader
      expr: max by (namespace, name) (leader_election_master_status{job="volumectl"}) == 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No manager holds the Lease {{ $labels.name }}, so its controllers do nothing.
    - alert: VolumectlCacheStale
      expr: max by (namespace, instance, informer) (volumectl_informer_stale{job="volumectl"}) == 1
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: "{{ $labels.instance }} cannot keep its cache of {{ $labels.informer }} current."
    # Retries of one key slow to one in 1000 s, so the window is longer than that. `for` is longer
    # than the window, so that one burst of errors never fires.
    - alert: VolumectlReconcileErrors
      expr: |-
        sum by (namespace, service, controller) (rate(controller_runtime_reconcile_errors_total{job="volumectl"}[20m]))
          / sum by (namespace, service, controller) (rate(controller_runtime_reconcile_total{job="volumectl"}[20m]))
          > 0.25
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: "{{ $value | humanizePercentage }} of the passes of {{ $labels.controller }} fail."
    # A new leader's backlog is long too, but it shrinks.
    - alert: VolumectlQueueGrowing
      expr: |-
        max by (namespace, service, controller) (
          workqueue_depth{job="volumectl"} > 10 and deriv(workqueue_depth{job="volumectl"}[10m]) >= 0
        )
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The queue of {{ $labels.controller }} is long and does not shrink.
  # `max by` drops the replica's labels, so that an alert and its history outlast a change of replica.
  # `keep_firing_for` bridges the moment in which none serves the series.
  - name: volumectl-storage
    rules:
    # It goes by the bytes in use, as the free ones jump at each resize. A volume that is only read may be full.
    - alert: VolumectlClaimFillingUp
      expr: |-
        (
          max by (namespace, persistentvolumeclaim) (volumectl_claim_available_bytes{job="volumectl"})
            + (
              max by (namespace, persistentvolumeclaim) (volumectl_claim_autoresize_headroom_bytes{job="volumectl"})
                or 0 * max by (namespace, persistentvolumeclaim) (volumectl_claim_available_bytes{job="volumectl"})
            )
            <= 86400 * clamp_min(deriv(max by (namespace, persistentvolumeclaim) (volumectl_claim_used_bytes{job="volumectl"})[6h:5m]), 0)
          or predict_linear(max by (namespace, persistentvolumeclaim) (volumectl_claim_inodes_free{job="volumectl"})[6h:5m], 86400) < 0
            unless on (namespace, persistentvolumeclaim) volumectl_claim_autoresize_headroom_bytes{job="volumectl"} > 0
        )
        and on (namespace, persistentvolumeclaim) volumectl_claim_workload{job="volumectl",read_only="false"}
      for: 30m
      keep_firing_for: 2m
      labels:
        severity: critical
      annotations:
        summary: The claim {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} will be full within a day, and cannot grow enough by itself.
        description: Raise its request or its volumectl.io/autoresize-limit, or delete files. Its Events say why automatic growth does not help.
    # Kubelet grows a filesystem only while a pod mounts it, so a claim that waits for one is not stuck.
    - alert: VolumectlResizeStuck
      expr: |-
        time() - max by (namespace, persistentvolumeclaim) (
          volumectl_claim_resizing_since_timestamp_seconds{job="volumectl"}
            unless (
              volumectl_claim_resizing_since_timestamp_seconds{job="volumectl",reason="FileSystemResizePending"}
                and on (namespace, persistentvolumeclaim) volumectl_claim_phase{job="volumectl",phase="Available"}
            )
        ) > 3600
      for: 15m
      keep_firing_for: 2m
      labels:
        severity: warning
      annotations:
        summary: The resize of the claim {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} has been pending for over an hour.
        description: Describe the claim. Its conditions and Events say which step fails, or who is waited for.
    - alert: VolumectlClaimIdle
      expr: |-
        time() - max by (namespace, persistentvolumeclaim) (
          volumectl_claim_unused_since_timestamp_seconds{job="volumectl"}
            and on (namespace, persistentvolumeclaim) volumectl_claim_phase{job="volumectl",phase="Available"}
        ) > 30 * 86400
      keep_firing_for: 2m
      labels:
        severity: info
      annotations:
        summary: Nothing has used the claim {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} for over 30 days.
        description: Ask its owner whether the data is needed, and delete the claim if not. `volumectl volumes` shows who used it last.
    # The last part is for a disk that keeps a deleted claim's data after its volume has gone too.
    - alert: VolumectlVolumeOrphaned
      expr: |-
        time() - max by (persistentvolume, claim_namespace, name) (volumectl_volume_unclaimed_since_timestamp_seconds{job="volumectl",phase!="Available"}) > 86400
          or time() - max by (persistentvolume, claim_namespace, name) (volumectl_volume_unclaimed_since_timestamp_seconds{job="volumectl"}) > 7 * 86400
          or on (persistentvolume)
            time() - max by (persistentvolume, claim_namespace, name) (volumectl_disk_released_since_timestamp_seconds{job="volumectl"}) > 86400
      keep_firing_for: 2m
      labels:
        severity: info
      annotations:
        summary: The volume {{ $labels.persistentvolume }} takes up storage, but no claim has it.
        description: "`volumectl volumes --orphaned` shows whose it was. Bind it to a new claim, or delete it and its storage."
    - alert: VolumectlDiskFailed
      expr: max by (localdisk, node, phase) (volumectl_disk_phase{job="volumectl",phase=~"Failed|Missing"})
      for: 5m
      keep_firing_for: 2m
      labels:
        severity: critical
      annotations:
        summary: The disk {{ $labels.localdisk }} of {{ $labels.node }} is in the phase {{ $labels.phase }}.
        description: "`volumectl disks -o wide` shows the cause and its claim. Move the data, replace the disk, and run `volumectl disks forget`."
    - alert: VolumectlPoolRunningOut
      expr: |-
        max by (localdiskpool) (volumectl_pool_bytes{job="volumectl",state="free"})
          / sum by (localdiskpool) (max by (localdiskpool, state) (volumectl_pool_bytes{job="volumectl"}))
          < 0.1
      for: 30m
      keep_firing_for: 2m
      labels:
        severity: warning
      annotations:
        summary: Only {{ $value | humanizePercentage }} of the pool {{ $labels.localdiskpool }} is free.
        description: Add disks or nodes that match the pool, wipe its released disks, or replace its failed ones.
    - alert: VolumectlShareDown
      expr: max by (namespace, smb) (volumectl_smb_ready{job="volumectl"}) == 0
      for: 10m
      keep_firing_for: 2m
      labels:
        severity: critical
      annotations:
        summary: The SMB {{ $labels.namespace }}/{{ $labels.smb }} is not ready.
        description: Read the message of its condition Ready, with `kubectl get smb -o wide`.
