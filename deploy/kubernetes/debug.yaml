# For `kubectl debug --custom`: what one attach to another container of the pod needs.
securityContext:
  runAsUser: 0
  runAsNonRoot: false
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
    add: [BPF, PERFMON, SYS_PTRACE, DAC_OVERRIDE, CHECKPOINT_RESTORE, SYS_NICE, SYSLOG]
