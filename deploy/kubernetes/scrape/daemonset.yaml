apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: branchd
  namespace: branchd
spec:
  template:
    spec:
      containers:
        - name: branchd
          env:
            - {name: BRANCHD_SCRAPE_ONLY, value: "true"}
            - {name: BRANCHD_LISTEN, value: ":7472"}
            - {name: BRANCHD_TOKEN_FILE, value: /etc/branchd-token/token}
          ports:
            - {name: http, containerPort: 7472, hostPort: 7472}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          volumeMounts:
            - {name: token, mountPath: /etc/branchd-token, readOnly: true}
      volumes:
        - name: token
          secret: {secretName: branchd-token}
