#!/bin/sh
# Written by 'vmtopo prepare --out-dir'. Keeps libvirt from starting the guest
# {{.Name}} unless {{.Unit}} has readied the host for it.

[ "$1" = {{.Name}} ] && [ "$2" = prepare ] || exit 0
systemctl is-active --quiet {{.Unit}} && exit 0

echo "the host is not ready for {{.Name}}, and its hardware may have changed: see 'systemctl status {{.Unit}}'" >&2
exit 1
