#!/bin/sh
# Written by 'vmtopo prepare --out-dir'. Keeps libvirt from starting the guest
# {{.Name}} unless the host is ready for it at this moment.

[ "$1" = {{.Name}} ] && [ "$2" = prepare ] || exit 0

# The domain is on standard input. libvirtd's AppArmor profile lets a hook run
# programs in /usr/bin, such as env, but none in /usr/local.
/usr/bin/env {{.Program}} prepare - --verify --fingerprint {{.Fingerprint}} >/dev/null && exit 0

echo "'systemctl restart {{.Unit}}' readies the host again, and 'systemctl status {{.Unit}}' says why if it cannot" >&2
exit 1
