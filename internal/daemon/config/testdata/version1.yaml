# The first format. Later releases must read this file as it is.
version: 1
window: 15s
frequency: 49
max-cpu: 2.5%
burst: 1%
host: node-7
labels:
  env: prod
state-dir: /var/lib/branchd
output-dir: profiles
output-size: 500MB
output-age: 30d
push-url: http://127.0.0.1:4040
push-tenant: shop
spool-size: 64MiB
socket: none
targets:
  - exe: [/opt/shop/bin/*, worker]
    service: shop
    labels:
      city: Zürich
  - cgroup: kubepods*
    prepared: true
  - pid: 4242
