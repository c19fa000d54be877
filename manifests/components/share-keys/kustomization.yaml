# Makes every replica work, on a share of the claims. See docs/scaling.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target:
      kind: Deployment
      name: volumectl-manager
      namespace: volumectl-system
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --share-keys
