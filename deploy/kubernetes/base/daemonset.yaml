apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: branchd
  labels:
    app.kubernetes.io/name: branchd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: branchd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: branchd
    spec:
      hostPID: true
      # It never calls the API server: labels come from /proc.
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
      tolerations:
        - operator: Exists
          effect: NoSchedule
      # Time to switch every target back, and to store its last window.
      terminationGracePeriodSeconds: 30
      containers:
        - name: branchd
          image: branchd:local # build it from deploy/Dockerfile, and set yours under `images`
          args: [serve, --config, /etc/branchd/serve.yaml]
          env:
            - name: BRANCHD_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          # No CPU limit: the kernel could throttle branchd while it holds a target
          # paused. The max-cpu setting is the limit.
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0 # no other user keeps added capabilities
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE # to read and pause another user's process
                - DAC_OVERRIDE # to open its memory and its counters
                - CHECKPOINT_RESTORE # for deleted libraries, and counters whose descriptor was closed
                - IPC_LOCK # for each target's perf rings
                - SYS_NICE # for the shortest pause
                - SYSLOG # for the names of the kernel's functions
            seccompProfile: {type: RuntimeDefault}
            # The runtimes' own policies keep a container from tracing what is outside it.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: config, mountPath: /etc/branchd, readOnly: true}
            - {name: state, mountPath: /var/lib/branchd}
            - {name: socket, mountPath: /run/branchd}
      volumes:
        - name: config
          configMap: {name: branchd}
        # On the node, so that the next pod finds the spool, and what a killed one left on.
        - name: state
          hostPath: {path: /var/lib/branchd, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {}
