# branchd on each node, profiling every prepared process. See docs/daemon.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: branchd
resources:
  - namespace.yaml
  - daemonset.yaml
# A change to the file gives the ConfigMap a new name, which restarts the pods.
configMapGenerator:
  - name: branchd
    files: [serve.yaml]
