# The base, for a scraper: port 7472 on each node, with the token in the Secret
# branchd-token. Nothing is written or pushed. See docs/daemon.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: daemonset.yaml
