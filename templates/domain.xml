<!--
  The domain that 'vmtopo generate' starts from when it is given no base.
  The plan adds the CPUs, memory, PCI tree, disks and network.

  There is no UUID or MAC address: libvirt draws them, so that the guests of two
  like hosts do not collide, and 'vmtopo define' keeps them from then on.
-->
<domain type="kvm">
  <name>gpu-guest</name>
  <os firmware="efi">
    <type arch="x86_64" machine="q35">hvm</type>
    <firmware>
      <!-- Debian would pick Secure Boot, which blocks unsigned GPU modules. -->
      <feature enabled="no" name="secure-boot"/>
    </firmware>
  </os>
  <iothreads>1</iothreads>
  <features>
    <acpi/>
    <apic/>
  </features>
  <clock offset="utc"/>
  <pm>
    <suspend-to-mem enabled="no"/>
    <suspend-to-disk enabled="no"/>
  </pm>
  <devices>
    <controller type="usb" index="0" model="qemu-xhci"/>
    <controller type="virtio-serial" index="0"/>
    <serial type="pty"/>
    <console type="pty">
      <target type="serial"/>
    </console>
    <channel type="unix">
      <target type="virtio" name="org.qemu.guest_agent.0"/>
    </channel>
    <rng model="virtio">
      <backend model="random">/dev/urandom</backend>
    </rng>
  </devices>
</domain>
