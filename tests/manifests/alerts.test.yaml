# For `promtool test rules`.
rule_files:
- rules.yaml
evaluation_interval: 1m
tests:
- name: one replica that answers is enough
  interval: 1m
  input_series:
  - {series: 'up{job="volumectl",namespace="n",service="s",instance="a"}', values: 0x30}
  - {series: 'up{job="volumectl",namespace="n",service="s",instance="b"}', values: 1x9 0x20}
  - {series: 'up{job="volumectl",namespace="n",service="other",instance="c"}', values: 1x30}
  alert_rule_test:
  - {alertname: VolumectlDown, eval_time: 14m}
  - alertname: VolumectlDown
    eval_time: 15m
    exp_alerts:
    - exp_labels: {namespace: n, service: s, severity: critical}
      exp_annotations: {summary: No replica of a volumectl manager can be scraped.}

- name: no target at all
  interval: 1m
  input_series:
  - {series: 'up{job="other"}', values: 1x30}
  alert_rule_test:
  - alertname: VolumectlDown
    eval_time: 6m
    exp_alerts:
    - exp_labels: {job: volumectl, severity: critical}
      exp_annotations: {summary: No replica of a volumectl manager can be scraped.}

- name: a handover is quiet, and another Lease's leader hides nothing
  interval: 1m
  input_series:
  - {series: 'leader_election_master_status{job="volumectl",name="one",instance="a"}', values: 1x4 0x30}
  - {series: 'leader_election_master_status{job="volumectl",name="one",instance="b"}', values: 0x6 1x12 0x15}
  - {series: 'leader_election_master_status{job="volumectl",name="two",instance="c"}', values: 1x35}
  - {series: 'leader_election_master_status{job="other",name="three"}', values: 0x35}
  alert_rule_test:
  - {alertname: VolumectlNoLeader, eval_time: 6m}
  - {alertname: VolumectlNoLeader, eval_time: 19m}
  - alertname: VolumectlNoLeader
    eval_time: 25m
    exp_alerts:
    - exp_labels: {name: one, severity: critical}
      exp_annotations: {summary: "No manager holds the Lease one, so its controllers do nothing."}

- name: a first sync is quiet, and a lasting outage is not
  interval: 1m
  input_series:
  - {series: 'volumectl_informer_stale{job="volumectl",instance="a",informer="pods"}', values: 1x3 0x5 1x9 0x5}
  - {series: 'volumectl_informer_stale{job="volumectl",instance="b",informer="pods"}', values: 0x25}
  alert_rule_test:
  - {alertname: VolumectlCacheStale, eval_time: 3m}
  - alertname: VolumectlCacheStale
    eval_time: 15m
    exp_alerts:
    - exp_labels: {instance: a, informer: pods, severity: warning}
      exp_annotations: {summary: a cannot keep its cache of pods current.}
  - {alertname: VolumectlCacheStale, eval_time: 21m}

- name: errors that last fire, even at the slowest retry; a burst, lost races and idleness do not
  interval: 1m
  input_series:
  - {series: 'controller_runtime_reconcile_errors_total{job="volumectl",controller="slow"}', values: 18 19x16 20x16 21x16}
  - {series: 'controller_runtime_reconcile_total{job="volumectl",controller="slow",result="error"}', values: 18 19x16 20x16 21x16}
  - {series: 'controller_runtime_reconcile_total{job="volumectl",controller="slow",result="success"}', values: 7x51}
  - {series: 'controller_runtime_reconcile_errors_total{job="volumectl",controller="burst"}', values: 0 500x50}
  - {series: 'controller_runtime_reconcile_total{job="volumectl",controller="burst",result="error"}', values: 0 500x50}
  - {series: 'controller_runtime_reconcile_errors_total{job="volumectl",controller="races"}', values: 0+5x51}
  - {series: 'controller_runtime_reconcile_total{job="volumectl",controller="races",result="error"}', values: 0+5x51}
  - {series: 'controller_runtime_reconcile_total{job="volumectl",controller="races",result="success"}', values: 0+95x51}
  - {series: 'controller_runtime_reconcile_errors_total{job="volumectl",controller="idle"}', values: 3x51}
  - {series: 'controller_runtime_reconcile_total{job="volumectl",controller="idle",result="error"}', values: 3x51}
  alert_rule_test:
  - {alertname: VolumectlReconcileErrors, eval_time: 19m}
  - alertname: VolumectlReconcileErrors
    eval_time: 33m
    exp_alerts: &slow
    - exp_labels: {controller: slow, severity: warning}
      exp_annotations: {summary: 100% of the passes of slow fail.}
  - {alertname: VolumectlReconcileErrors, eval_time: 51m, exp_alerts: *slow}

- name: a queue that grows or is stuck fires; a backlog that drains and a short queue do not
  interval: 1m
  input_series:
  - {series: 'workqueue_depth{job="volumectl",controller="growing"}', values: 0+20x30}
  - {series: 'workqueue_depth{job="volumectl",controller="stuck"}', values: 0 40x29}
  - {series: 'workqueue_depth{job="volumectl",controller="draining"}', values: 0 9000-100x29}
  - {series: 'workqueue_depth{job="volumectl",controller="short"}', values: 4x30}
  alert_rule_test:
  - {alertname: VolumectlQueueGrowing, eval_time: 14m}
  - alertname: VolumectlQueueGrowing
    eval_time: 17m
    exp_alerts:
    - exp_labels: {controller: growing, severity: warning}
      exp_annotations: {summary: The queue of growing is long and does not shrink.}
    - exp_labels: {controller: stuck, severity: warning}
      exp_annotations: {summary: The queue of stuck is long and does not shrink.}

- name: a claim that gains 1440 bytes in a day fires unless it has that much, or can grow by it
  interval: 1m
  input_series:
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="fixed"}', values: 0+1x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="fixed"}', values: 1400-1x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="fixed",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="roomy"}', values: 0+1x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="roomy"}', values: 1600-1x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="roomy",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="growing"}', values: 0+1x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="growing"}', values: 100-1x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="growing",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_autoresize_headroom_bytes{job="volumectl",namespace="n",persistentvolumeclaim="growing"}', values: 1500x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="near-limit"}', values: 0+1x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="near-limit"}', values: 100-1x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="near-limit",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_autoresize_headroom_bytes{job="volumectl",namespace="n",persistentvolumeclaim="near-limit"}', values: 1000x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="resized"}', values: 0+1x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="resized"}', values: 100-1x19 9000-1x40}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="resized",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="full"}', values: 500x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="full"}', values: 0x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="full",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="read-only"}', values: 500x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="read-only"}', values: 0x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="read-only",read_only="true"}', values: 1x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="steady"}', values: 500x60}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="steady"}', values: 1x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="steady",read_only="false"}', values: 1x60}
  alert_rule_test:
  - {alertname: VolumectlClaimFillingUp, eval_time: 34m}
  - alertname: VolumectlClaimFillingUp
    eval_time: 55m
    exp_alerts:
    - exp_labels: {namespace: n, persistentvolumeclaim: fixed, severity: critical}
      exp_annotations:
        summary: The claim n/fixed will be full within a day, and cannot grow enough by itself.
        description: &VolumectlClaimFillingUp "Raise its request or its volumectl.io/autoresize-limit, or delete files. Its Events say why automatic growth does not help."
    - exp_labels: {namespace: n, persistentvolumeclaim: near-limit, severity: critical}
      exp_annotations:
        summary: The claim n/near-limit will be full within a day, and cannot grow enough by itself.
        description: *VolumectlClaimFillingUp
    - exp_labels: {namespace: n, persistentvolumeclaim: full, severity: critical}
      exp_annotations:
        summary: The claim n/full will be full within a day, and cannot grow enough by itself.
        description: *VolumectlClaimFillingUp

- name: inodes count too, but not a driver's constant 0
  interval: 1m
  input_series:
  - {series: 'volumectl_claim_inodes_free{job="volumectl",namespace="n",persistentvolumeclaim="files"}', values: 900-1x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="files",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_inodes_free{job="volumectl",namespace="n",persistentvolumeclaim="constant"}', values: 0x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="constant",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_inodes_free{job="volumectl",namespace="n",persistentvolumeclaim="growing"}', values: 900-1x60}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="growing",read_only="false"}', values: 1x60}
  - {series: 'volumectl_claim_autoresize_headroom_bytes{job="volumectl",namespace="n",persistentvolumeclaim="growing"}', values: 1x60}
  alert_rule_test:
  - alertname: VolumectlClaimFillingUp
    eval_time: 55m
    exp_alerts:
    - exp_labels: {namespace: n, persistentvolumeclaim: files, severity: critical}
      exp_annotations:
        summary: The claim n/files will be full within a day, and cannot grow enough by itself.
        description: *VolumectlClaimFillingUp

- name: a change of leader neither doubles an alert nor loses its history
  interval: 1m
  input_series:
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="c",instance="a"}', values: 0+1x40 stale}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="c",instance="a"}', values: 900-1x40 stale}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="c",read_only="false",instance="a"}', values: 1x60}
  - {series: 'volumectl_claim_used_bytes{job="volumectl",namespace="n",persistentvolumeclaim="c",instance="b"}', values: _x40 40+1x20}
  - {series: 'volumectl_claim_available_bytes{job="volumectl",namespace="n",persistentvolumeclaim="c",instance="b"}', values: _x40 860-1x20}
  - {series: 'volumectl_claim_workload{job="volumectl",namespace="n",persistentvolumeclaim="c",read_only="false",instance="b"}', values: 1x60}
  alert_rule_test:
  - alertname: VolumectlClaimFillingUp
    eval_time: 40m
    exp_alerts:
    - exp_labels: {namespace: n, persistentvolumeclaim: c, severity: critical}
      exp_annotations:
        summary: The claim n/c will be full within a day, and cannot grow enough by itself.
        description: *VolumectlClaimFillingUp
  - alertname: VolumectlClaimFillingUp
    eval_time: 42m
    exp_alerts:
    - exp_labels: {namespace: n, persistentvolumeclaim: c, severity: critical}
      exp_annotations:
        summary: The claim n/c will be full within a day, and cannot grow enough by itself.
        description: *VolumectlClaimFillingUp

- name: a handover in which no replica serves the series ends no alert
  interval: 1m
  input_series:
  - {series: 'volumectl_smb_ready{job="volumectl",namespace="n",smb="down",instance="a"}', values: 0x14 stale}
  - {series: 'volumectl_smb_ready{job="volumectl",namespace="n",smb="down",instance="b"}', values: _x16 0x3 1x9}
  alert_rule_test:
  - alertname: VolumectlShareDown
    eval_time: 17m
    exp_alerts:
    - exp_labels: {namespace: n, smb: down, severity: critical}
      exp_annotations:
        summary: The SMB n/down is not ready.
        description: "Read the message of its condition Ready, with `kubectl get smb -o wide`."
  - {alertname: VolumectlShareDown, eval_time: 23m}

- name: a resize that waits for a pod is not stuck, and has a while once one comes
  interval: 1m
  input_series:
  - {series: 'volumectl_claim_resizing_since_timestamp_seconds{job="volumectl",namespace="n",persistentvolumeclaim="failing",reason="Resizing"}', values: 0x30 stale}
  - {series: 'volumectl_claim_resizing_since_timestamp_seconds{job="volumectl",namespace="n",persistentvolumeclaim="failing",reason="ControllerResizeError"}', values: _x31 0x69}
  - {series: 'volumectl_claim_phase{job="volumectl",namespace="n",persistentvolumeclaim="failing",phase="Available"}', values: 1x100}
  - {series: 'volumectl_claim_resizing_since_timestamp_seconds{job="volumectl",namespace="n",persistentvolumeclaim="scaled-down",reason="FileSystemResizePending"}', values: 0x100}
  - {series: 'volumectl_claim_phase{job="volumectl",namespace="n",persistentvolumeclaim="scaled-down",phase="Available"}', values: 1x79 stale}
  - {series: 'volumectl_claim_resizing_since_timestamp_seconds{job="volumectl",namespace="n",persistentvolumeclaim="done",reason="Resizing"}', values: 0x70 stale}
  alert_rule_test:
  - {alertname: VolumectlResizeStuck, eval_time: 75m}
  - alertname: VolumectlResizeStuck
    eval_time: 90m
    exp_alerts:
    - exp_labels: {namespace: n, persistentvolumeclaim: failing, severity: warning}
      exp_annotations:
        summary: The resize of the claim n/failing has been pending for over an hour.
        description: &VolumectlResizeStuck "Describe the claim. Its conditions and Events say which step fails, or who is waited for."
  - alertname: VolumectlResizeStuck
    eval_time: 95m
    exp_alerts:
    - exp_labels: {namespace: n, persistentvolumeclaim: failing, severity: warning}
      exp_annotations:
        summary: The resize of the claim n/failing has been pending for over an hour.
        description: *VolumectlResizeStuck
    - exp_labels: {namespace: n, persistentvolumeclaim: scaled-down, severity: warning}
      exp_annotations:
        summary: The resize of the claim n/scaled-down has been pending for over an hour.
        description: *VolumectlResizeStuck

# Time starts at 0 here, so these began before it.
- name: a claim is idle after 30 days, unless it has no volume
  interval: 1m
  input_series:
  - {series: 'volumectl_claim_unused_since_timestamp_seconds{job="volumectl",namespace="n",persistentvolumeclaim="old"}', values: -2591700x10}
  - {series: 'volumectl_claim_phase{job="volumectl",namespace="n",persistentvolumeclaim="old",phase="Available"}', values: 1x10}
  - {series: 'volumectl_claim_unused_since_timestamp_seconds{job="volumectl",namespace="n",persistentvolumeclaim="unbound"}', values: -3456000x10}
  - {series: 'volumectl_claim_phase{job="volumectl",namespace="n",persistentvolumeclaim="unbound",phase="Creating"}', values: 1x10}
  alert_rule_test:
  - {alertname: VolumectlClaimIdle, eval_time: 5m}
  - alertname: VolumectlClaimIdle
    eval_time: 6m
    exp_alerts:
    - exp_labels: {namespace: n, persistentvolumeclaim: old, severity: info}
      exp_annotations:
        summary: Nothing has used the claim n/old for over 30 days.
        description: &VolumectlClaimIdle "Ask its owner whether the data is needed, and delete the claim if not. `volumectl volumes` shows who used it last."

- name: a released volume or disk gets a day and one alert, and an unbound volume a week
  interval: 1m
  input_series:
  - {series: 'volumectl_volume_unclaimed_since_timestamp_seconds{job="volumectl",phase="Released",persistentvolume="released",claim_namespace="shop",name="data"}', values: -86100x10}
  - {series: 'volumectl_disk_released_since_timestamp_seconds{job="volumectl",localdisk="a",persistentvolume="released",claim_namespace="shop",name="data"}', values: -86100x10}
  - {series: 'volumectl_disk_released_since_timestamp_seconds{job="volumectl",localdisk="b",persistentvolume="deleted",claim_namespace="shop",name="data"}', values: -86100x10}
  - {series: 'volumectl_volume_unclaimed_since_timestamp_seconds{job="volumectl",phase="Available",persistentvolume="unbound"}', values: -604500x10}
  - {series: 'volumectl_volume_unclaimed_since_timestamp_seconds{job="volumectl",phase="Available",persistentvolume="new"}', values: -518400x10}
  alert_rule_test:
  - {alertname: VolumectlVolumeOrphaned, eval_time: 5m}
  - alertname: VolumectlVolumeOrphaned
    eval_time: 6m
    exp_alerts:
    - exp_labels: {persistentvolume: released, claim_namespace: shop, name: data, severity: info}
      exp_annotations:
        summary: The volume released takes up storage, but no claim has it.
        description: &VolumectlVolumeOrphaned "`volumectl volumes --orphaned` shows whose it was. Bind it to a new claim, or delete it and its storage."
    - exp_labels: {persistentvolume: deleted, claim_namespace: shop, name: data, severity: info}
      exp_annotations:
        summary: The volume deleted takes up storage, but no claim has it.
        description: *VolumectlVolumeOrphaned
    - exp_labels: {persistentvolume: unbound, severity: info}
      exp_annotations:
        summary: The volume unbound takes up storage, but no claim has it.
        description: *VolumectlVolumeOrphaned

- name: a disk that is back within a reboot's time is quiet
  interval: 1m
  input_series:
  - {series: 'volumectl_disk_phase{job="volumectl",localdisk="pulled",node="w1",phase="Missing"}', values: 1x10}
  - {series: 'volumectl_disk_phase{job="volumectl",localdisk="dying",node="w1",phase="Failed"}', values: 1x10}
  - {series: 'volumectl_disk_phase{job="volumectl",localdisk="back",node="w1",phase="Missing"}', values: 1x3 stale}
  - {series: 'volumectl_disk_phase{job="volumectl",localdisk="sound",node="w1",phase="Bound"}', values: 1x10}
  alert_rule_test:
  - {alertname: VolumectlDiskFailed, eval_time: 4m}
  - alertname: VolumectlDiskFailed
    eval_time: 5m
    exp_alerts:
    - exp_labels: {localdisk: pulled, node: w1, phase: Missing, severity: critical}
      exp_annotations:
        summary: The disk pulled of w1 is in the phase Missing.
        description: &VolumectlDiskFailed "`volumectl disks -o wide` shows the cause and its claim. Move the data, replace the disk, and run `volumectl disks forget`."
    - exp_labels: {localdisk: dying, node: w1, phase: Failed, severity: critical}
      exp_annotations:
        summary: The disk dying of w1 is in the phase Failed.
        description: *VolumectlDiskFailed

- name: a pool with under a tenth free, but not one with no disks
  interval: 1m
  input_series:
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="low",state="free"}', values: 5x40}
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="low",state="bound"}', values: 45x40}
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="low",state="released"}', values: 50x40}
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="enough",state="free"}', values: 10x40}
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="enough",state="bound"}', values: 90x40}
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="empty",state="free"}', values: 0x40}
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="empty",state="bound"}', values: 0x40}
  - {series: 'volumectl_pool_bytes{job="volumectl",localdiskpool="enough",state="bound",instance="second"}', values: 90x40}
  alert_rule_test:
  - {alertname: VolumectlPoolRunningOut, eval_time: 29m}
  - alertname: VolumectlPoolRunningOut
    eval_time: 30m
    exp_alerts:
    - exp_labels: {localdiskpool: low, severity: warning}
      exp_annotations:
        summary: Only 5% of the pool low is free.
        description: &VolumectlPoolRunningOut "Add disks or nodes that match the pool, wipe its released disks, or replace its failed ones."

- name: a share that restarts is quiet
  interval: 1m
  input_series:
  - {series: 'volumectl_smb_ready{job="volumectl",namespace="n",smb="down"}', values: 1x4 0x20}
  - {series: 'volumectl_smb_ready{job="volumectl",namespace="n",smb="restarted"}', values: 1x4 0x5 1x14}
  alert_rule_test:
  - {alertname: VolumectlShareDown, eval_time: 14m}
  - alertname: VolumectlShareDown
    eval_time: 15m
    exp_alerts:
    - exp_labels: {namespace: n, smb: down, severity: critical}
      exp_annotations:
        summary: The SMB n/down is not ready.
        description: &VolumectlShareDown "Read the message of its condition Ready, with `kubectl get smb -o wide`."
