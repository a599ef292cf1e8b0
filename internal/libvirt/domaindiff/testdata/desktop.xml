<!-- An invented guest that leaves nearly everything to libvirt. -->
<domain type='qemu'>
  <name>desktop</name>
  <uuid>6f1c2a9e-3b7d-4c55-a0e1-000000000002</uuid>
  <memory unit='GB'>1</memory>
  <os><type machine='q35'>hvm</type><boot dev='cdrom'/><boot dev='hd'/></os>
  <features/>
  <devices>
    <controller type='pci' model='pcie-root'/>
    <controller type='scsi' model='virtio-scsi'/>
    <disk type='block'><source dev='/dev/example'/><target dev='sda'/></disk>
    <interface type='bridge'><mac address='52:54:00:ab:00:02'/><source bridge='br0'/></interface>
    <interface type='hostdev' managed='yes'>
      <mac address='52:54:00:ab:00:03'/>
      <source><address type='pci' domain='0' bus='0x3b' slot='0' function='2'/></source>
      <address type='pci' bus='0' slot='9' function='0'/>
    </interface>
    <console type='pty'/>
    <input type='tablet'/>
    <graphics type='vnc' listen='::1' passwd='secret'/>
  </devices>
</domain>
