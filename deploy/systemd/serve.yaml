# The settings of `branchd serve`. /usr/share/doc/branchd/docs/daemon.md has them all.
# After a change: systemctl reload branchd
#
# With no targets, nothing is profiled until someone asks on /run/branchd/branchd.sock.
# Without push-url, profiles go to /var/lib/branchd/profiles.
version: 1

# push-url: http://pyroscope:4040
# labels: {env: prod}
# targets:
#   - prepared: true
#   - cgroup: shop.service
