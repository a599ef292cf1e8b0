#cloud-config
# Readies a Debian 12, Ubuntu 22.04 or Ubuntu 24.04 cloud image for validation.
# README.md in this folder shows how to make the seed CD.
#
# The GPU driver, CUDA, NCCL and nccl-tests depend on your GPUs and are yours to add.

# For SSH, and for mpirun between guests, add your keys:
# ssh_authorized_keys:
#   - ssh-ed25519 AAAA... you@example.org

package_update: true
packages:
  - qemu-guest-agent
  - pciutils
  - rdma-core
  - ibverbs-utils
  - libnuma1
  - openmpi-bin

write_files:
  # The unit that "vmtopo validate --install" installs. Ubuntu 22.04 needs it.
  - path: /etc/systemd/system/vmtopo-files.service
    content: |
      # Installed by vmtopo. It does what systemd 252 and later do by themselves.
      [Unit]
      Description=Write NCCL's topology file and guest.env from the domain's fw_cfg
      DefaultDependencies=no
      After=systemd-tmpfiles-setup.service
      Before=sysinit.target

      [Service]
      Type=oneshot
      RemainAfterExit=yes
      ExecStart=/sbin/modprobe qemu_fw_cfg
      # The entry holds tmpfiles.d lines. Under a domain without it, nothing is written.
      ExecStart=/bin/sh -ec '\
        grep -F -e "f+~ /run/nvidia-topologyd/virtualTopology.xml " -e "f+~ /run/vmtopo/guest.env " \
          /sys/firmware/qemu_fw_cfg/by_name/opt/io.systemd.credentials/tmpfiles.extra/raw | \
        while read -r type path mode user group age data; do \
          mkdir -p "$$(dirname "$$path")"; \
          echo "$$data" | base64 -d >"$$path.new"; \
          mv "$$path.new" "$$path"; \
        done'

      [Install]
      WantedBy=sysinit.target
  # Login shells get the NIC choice that the domain carries.
  - path: /etc/profile.d/vmtopo.sh
    content: |
      if [ -r /run/vmtopo/guest.env ]; then set -a; . /run/vmtopo/guest.env; set +a; fi
  # Keep the kernel's names (mlx5_0), which guest.env uses. rdma-core's rule of
  # this name would rename the devices after their PCI address.
  - path: /etc/udev/rules.d/60-rdma-persistent-naming.rules
    content: |
      # Empty on purpose.
  # RDMA pins the memory that it registers.
  - path: /etc/security/limits.d/rdma.conf
    content: |
      * - memlock unlimited
      root - memlock unlimited

runcmd:
  - [systemctl, start, qemu-guest-agent]
  # Ubuntu's cloud images keep the RDMA and fw_cfg modules in a package of their own.
  - [sh, -c, 'if grep -q ^ID=ubuntu /etc/os-release; then apt-get install -y "linux-modules-extra-$(uname -r)"; fi']
  - [systemctl, enable, vmtopo-files.service]

# Reboot once, so that the guest starts with those modules and that unit in place.
power_state:
  mode: reboot
