apiVersion: v2
name: volumectl
description: Storage controllers that report on claims, grow them, publish local disks and share volumes over SMB
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
