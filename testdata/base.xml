<!-- Invented: a guest as virt-install leaves it, with two devices added by hand. -->
<domain type="kvm" xmlns:owner="https://example.org/owner" xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">
  <name>trainer</name>
  <uuid>7d3c1f0a-52b6-4c3e-9a41-0e6b1c2d3f40</uuid>
  <metadata>
    <owner:team>research</owner:team>
  </metadata>
  <memory unit="KiB">16777216</memory>
  <memtune><hard_limit unit="GiB">17</hard_limit></memtune>
  <vcpu>8</vcpu>
  <cputune><shares>2048</shares><vcpupin vcpu="0" cpuset="5"/></cputune>
  <sysinfo type="fwcfg"><entry name="opt/example/note">kept</entry></sysinfo>
  <os>
    <type arch="x86_64" machine="pc-q35-7.2">hvm</type>
    <loader readonly="yes" type="pflash">/usr/share/OVMF/OVMF_CODE_4M.fd</loader>
    <nvram>/var/lib/libvirt/qemu/nvram/trainer_VARS.fd</nvram>
  </os>
  <features><acpi/></features>
  <cpu mode="host-model">
    <numa><cell id="0" cpus="0-7" memory="16" unit="GiB" memAccess="shared"/></numa>
  </cpu>
  <clock offset="utc" colour="blue"/>
  <devices>
    <disk type="file" device="disk">
      <driver name="qemu" type="qcow2"/>
      <source file="/images/trainer.qcow2"/>
      <target dev="vda" bus="virtio"/>
      <address type="pci" domain="0x0000" bus="0x01" slot="0x00" function="0x0"/>
    </disk>
    <controller type="pci" index="0" model="pcie-root"/>
    <controller type="pci" index="1" model="pcie-root-port">
      <target chassis="1" port="0x10"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x0" multifunction="on"/>
    </controller>
    <controller type="pci" index="2" model="pcie-root-port">
      <target chassis="2" port="0x11"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x1"/>
    </controller>
    <controller type="pci" index="3" model="pcie-root-port">
      <target chassis="3" port="0x12"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x2"/>
    </controller>
    <controller type="pci" index="4" model="pcie-root-port">
      <target chassis="4" port="0x13"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x3"/>
    </controller>
    <interface type="bridge">
      <mac address="52:54:00:12:34:56"/>
      <source bridge="br0"/>
      <model type="virtio"/>
      <address type="pci" domain="0x0000" bus="0x03" slot="0x00" function="0x0"/>
    </interface>
    <graphics type="vnc"/>
    <video>
      <model type="vga"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x01" function="0x0"/>
    </video>
    <gadget><part/></gadget>
    <hostdev mode="subsystem" type="pci" managed="yes">
      <source><address domain="0x0000" bus="0x0a" slot="0x00" function="0x0"/></source>
      <alias name="ua-first"/>
      <address type="pci" domain="0x0000" bus="0x02" slot="0x00" function="0x0"/>
    </hostdev>
    <hostdev mode="subsystem" type="pci" managed="yes">
      <source><address domain="0x0000" bus="0x5e" slot="0x00" function="0x0"/></source>
      <alias name="ua-gone"/>
      <address type="pci" domain="0x0000" bus="0x04" slot="0x00" function="0x0"/>
    </hostdev>
    <memballoon model="virtio"/>
  </devices>
  <qemu:commandline>
    <qemu:arg value="-fw_cfg"/>
    <qemu:arg value="opt/ovmf/X-PciMmio64Mb,string=65536"/>
  </qemu:commandline>
  <qemu:override>
    <qemu:device alias="ua-first"><qemu:frontend><qemu:property name="x-no-mmap" type="bool" value="false"/></qemu:frontend></qemu:device>
    <qemu:device alias="ua-gone"><qemu:frontend><qemu:property name="x-no-mmap" type="bool" value="false"/></qemu:frontend></qemu:device>
  </qemu:override>
</domain>
