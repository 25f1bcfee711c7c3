# docs/daemon.md has every setting. Without push-url, profiles go to
# /var/lib/branchd/profiles on each node.
version: 1
# push-url: http://pyroscope.pyroscope:4040
targets:
  - prepared: true
