<!-- An invented host's guest: a switch with a GPU and a two-function NIC on
     cell 1. No test machine has these CPUs, pages, disk or devices. -->
<domain type='kvm' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>two-cells</name>
  <memory unit='GiB'>1024</memory>
  <vcpu>64</vcpu>
  <memoryBacking><hugepages><page size='1' unit='GiB'/></hugepages></memoryBacking>
  <cputune><vcpupin vcpu='0' cpuset='900'/></cputune>
  <numatune><memory mode='strict' nodeset='30-31'/></numatune>
  <sysinfo type='fwcfg'>
    <entry name='opt/io.systemd.credentials/tmpfiles.extra'>f+~ /run/lab/greeting 0644 root root - aGVsbG8NCv8=</entry>
  </sysinfo>
  <os firmware='efi'>
    <type arch='x86_64' machine='q35'>hvm</type>
    <firmware><feature enabled='no' name='secure-boot'/></firmware>
  </os>
  <features><acpi/><apic/></features>
  <cpu mode='host-passthrough'>
    <topology sockets='2' cores='16' threads='2'/>
    <cache mode='passthrough'/>
    <maxphysaddr mode='passthrough'/>
    <numa>
      <cell id='0' cpus='0-31' memory='512' unit='GiB'>
        <distances><sibling id='0' value='10'/><sibling id='1' value='27'/></distances>
      </cell>
      <cell id='1' cpus='32-63' memory='512' unit='GiB'>
        <distances><sibling id='0' value='27'/><sibling id='1' value='10'/></distances>
      </cell>
    </numa>
  </cpu>
  <devices>
    <disk type='file' device='disk'>
      <source file='/nonexistent/guest.img'/>
      <target dev='vda' bus='virtio'/>
    </disk>
    <controller type='usb' model='none'/>
    <controller type='pci' index='0' model='pcie-root'/>
    <controller type='pci' index='1' model='pcie-root-port'/>
    <controller type='pci' index='2' model='pcie-expander-bus'>
      <target busNr='128'><node>1</node></target>
    </controller>
    <controller type='pci' index='3' model='pcie-root-port'>
      <target hotplug='off'/>
      <address type='pci' bus='2' slot='0'/>
    </controller>
    <controller type='pci' index='4' model='pcie-switch-upstream-port'>
      <address type='pci' bus='3' slot='0'/>
    </controller>
    <controller type='pci' index='5' model='pcie-switch-downstream-port'>
      <address type='pci' bus='4' slot='0'/>
    </controller>
    <controller type='pci' index='6' model='pcie-switch-downstream-port'>
      <address type='pci' bus='4' slot='1'/>
    </controller>
    <hostdev mode='subsystem' type='pci' managed='yes'>
      <source><address domain='0xfff0' bus='0x17' slot='0' function='0'/></source>
      <address type='pci' bus='5' slot='0' function='0'/>
    </hostdev>
    <hostdev mode='subsystem' type='pci' managed='yes'>
      <source><address domain='0xfff0' bus='0x18' slot='0' function='0'/></source>
      <address type='pci' bus='6' slot='0' function='0' multifunction='on'/>
    </hostdev>
    <hostdev mode='subsystem' type='pci' managed='yes'>
      <source><address domain='0xfff0' bus='0x18' slot='0' function='1'/></source>
      <address type='pci' bus='6' slot='0' function='1'/>
    </hostdev>
    <memballoon model='none'/>
  </devices>
  <qemu:commandline>
    <qemu:arg value='-fw_cfg'/>
    <qemu:arg value='name=opt/ovmf/X-PciMmio64Mb,string=1048576'/>
  </qemu:commandline>
</domain>
