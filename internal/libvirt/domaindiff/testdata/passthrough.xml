<!-- An invented passthrough guest, spelt as differently from libvirt's output as it accepts. -->
<domain type='qemu' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0' xmlns:site='https://example.org/site'>
  <name>passthrough</name>
  <uuid>6F1C2A9E3B7D4C55A0E1000000000001</uuid>
  <metadata>
    <site:owner team='ml'><site:rack>r12</site:rack></site:owner>
  </metadata>
  <memory unit='G'>4</memory>
  <currentMemory unit='MiB'>4096</currentMemory>
  <memoryBacking><hugepages><page size='1' unit='GiB' nodeset='0,1'/></hugepages></memoryBacking>
  <vcpu current='4'>4</vcpu>
  <iothreads>1</iothreads>
  <cputune>
    <emulatorpin cpuset='48,0,1,2,^1'/>
    <vcpupin vcpu='1' cpuset='51'/>
    <vcpupin vcpu='0' cpuset='3'/>
    <iothreadpin iothread='1' cpuset='0-0'/>
  </cputune>
  <numatune>
    <memory mode='strict' nodeset='0,1'/>
    <memnode cellid='0' mode='strict' nodeset='0'/>
    <memnode cellid='1' mode='strict' nodeset='1'/>
  </numatune>
  <sysinfo type='fwcfg'><entry name='opt/example/file'>first</entry></sysinfo>
  <os firmware='efi'>
    <type arch='x86_64' machine='q35'>hvm</type>
    <firmware><feature name='secure-boot' enabled='no'/></firmware>
    <boot dev='hd'/>
    <boot dev='cdrom'/>
  </os>
  <features><apic/><acpi/><smm/></features>
  <cpu mode='host-passthrough'>
    <topology sockets='2' cores='1' threads='2'/>
    <cache mode='passthrough'/>
    <numa>
      <cell id='0' cpus='0,1' memory='2' unit='GiB'>
        <distances><sibling id='0' value='10'/><sibling id='1' value='21'/></distances>
      </cell>
      <cell id='1' cpus='2-3' memory='2097152'>
        <distances><sibling id='1' value='10'/><sibling id='0' value='21'/></distances>
      </cell>
    </numa>
  </cpu>
  <devices>
    <hostdev mode='subsystem' type='pci' managed='yes'>
      <source><address bus='0x1A' slot='0' function='0'/></source>
      <rom enabled='no'/>
      <address type='pci' bus='4' slot='0' function='0'/>
    </hostdev>
    <rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>
    <controller type='pci' index='0' model='pcie-root'><pcihole64 unit='GiB'>4096</pcihole64></controller>
    <controller type='pci' index='1' model='pcie-expander-bus'><target busNr='240'><node>1</node></target></controller>
    <controller type='pci' index='2' model='pcie-root-port'>
      <target chassis='2' port='0' hotplug='off'/>
      <address type='pci' bus='1' slot='0' function='0'/>
    </controller>
    <controller type='pci' index='3' model='pcie-switch-upstream-port'><address type='pci' bus='2' slot='0' function='0'/></controller>
    <controller type='pci' index='4' model='pcie-switch-downstream-port'>
      <target chassis='4' port='16' hotplug='off'/>
      <address type='pci' bus='3' slot='0' function='0'/>
    </controller>
    <controller type='pci' index='11' model='pcie-root-port'/>
    <controller type='pci' index='12' model='pcie-root-port'/>
    <disk type='file' device='cdrom'><source file='/images/seed.iso'/><target dev='sda' bus='sata'/></disk>
    <disk type='file'><driver type='qcow2' cache='none' iothread='1'/><source file='/images/root.qcow2'/><target dev='vda'/></disk>
    <interface type='network'><mac address='52:54:00:AB:00:01'/><source network='default'/><model type='virtio'/></interface>
    <serial type='pty'/>
    <console type='pty'/>
    <channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>
    <memballoon model='none'/>
  </devices>
  <qemu:commandline>
    <qemu:arg value='-fw_cfg'/>
    <qemu:arg value='name=opt/ovmf/X-PciMmio64Mb,string=4194304'/>
  </qemu:commandline>
</domain>
