apiVersion: v1
kind: Namespace
metadata:
  name: branchd
  labels:
    # The baseline level allows neither hostPID nor these capabilities.
    pod-security.kubernetes.io/enforce: privileged
