#cloud-config
# Readies a Debian 12 or Ubuntu 24.04 cloud image for validation. README.md in
# this folder shows how to make the seed CD.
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

# Reboot once, so that systemd finds the NCCL file with those modules in place.
power_state:
  mode: reboot
