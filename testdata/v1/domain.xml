<domain type="kvm">
  <name>kept</name>
  <metadata>
    <plan xmlns="https://github.com/vmtopo/vmtopo" version="1" switches="mirror" fingerprint="sha256:061e83963badf0bacd5f5943434848014c16aea923e9c2d38a23d05e8fe29548">
      <cell id="0" node="0"/>
      <cell id="1" node="1"/>
      <device host="0000:03:00.0" guest="0000:fe:00.0" kind="gpu" id="10de:2330" nic="0000:04:00.0"/>
      <device host="0000:04:00.0" guest="0000:ff:00.0" kind="nic" id="15b3:1021" forced="true"/>
    </plan>
  </metadata>
  <memory unit="GiB">8</memory>
  <memoryBacking>
    <hugepages>
      <page size="2" unit="MiB"/>
    </hugepages>
    <allocation mode="immediate" threads="4"/>
  </memoryBacking>
  <vcpu placement="static">4</vcpu>
  <iothreads>1</iothreads>
  <cputune>
    <vcpupin vcpu="0" cpuset="1"/>
    <vcpupin vcpu="1" cpuset="5"/>
    <vcpupin vcpu="2" cpuset="3"/>
    <vcpupin vcpu="3" cpuset="7"/>
    <emulatorpin cpuset="0,2,4,6"/>
    <iothreadpin iothread="1" cpuset="0,2,4,6"/>
  </cputune>
  <numatune>
    <memory mode="strict" nodeset="0-1"/>
    <memnode cellid="0" mode="strict" nodeset="0"/>
    <memnode cellid="1" mode="strict" nodeset="1"/>
  </numatune>
  <sysinfo type="fwcfg">
    <entry name="opt/io.systemd.credentials/tmpfiles.extra">f+~ /run/nvidia-topologyd/virtualTopology.xml 0644 root root - PHN5c3RlbSB2ZXJzaW9uPSIxIj4KICA8Y3B1IG51bWFpZD0iMCI+CiAgICA8cGNpIGJ1c2lkPSJmZmZmOjAxOjAwLjAiIGNsYXNzPSIweDA2MDQwMCIgdmVuZG9yPSIweDEwMDAiIGRldmljZT0iMHhjMDMwIiBzdWJzeXN0ZW1fdmVuZG9yPSIweDAwMDAiIHN1YnN5c3RlbV9kZXZpY2U9IjB4MDAwMCIgbGlua19zcGVlZD0iMzIuMCBHVC9zIFBDSWUiIGxpbmtfd2lkdGg9IjE2Ij4KICAgICAgPHBjaSBidXNpZD0iMDAwMDpmZTowMC4wIiBjbGFzcz0iMHgwMzAyMDAiIHZlbmRvcj0iMHgxMGRlIiBkZXZpY2U9IjB4MjMzMCIgc3Vic3lzdGVtX3ZlbmRvcj0iMHgwMDAwIiBzdWJzeXN0ZW1fZGV2aWNlPSIweDAwMDAiIGxpbmtfc3BlZWQ9IjMyLjAgR1QvcyBQQ0llIiBsaW5rX3dpZHRoPSIxNiIvPgogICAgICA8cGNpIGJ1c2lkPSIwMDAwOmZmOjAwLjAiIGNsYXNzPSIweDAyMDcwMCIgdmVuZG9yPSIweDE1YjMiIGRldmljZT0iMHgxMDIxIiBzdWJzeXN0ZW1fdmVuZG9yPSIweDAwMDAiIHN1YnN5c3RlbV9kZXZpY2U9IjB4MDAwMCIgbGlua19zcGVlZD0iMzIuMCBHVC9zIFBDSWUiIGxpbmtfd2lkdGg9IjE2Ii8+CiAgICA8L3BjaT4KICA8L2NwdT4KPC9zeXN0ZW0+Cg==&#xA;f+~ /run/vmtopo/guest.env 0644 root root - IyBXcml0dGVuIGJ5IHZtdG9wby4gSW4gYSBzaGVsbDogc2V0IC1hOyAuIC9ydW4vdm10b3BvL2d1ZXN0LmVudjsgc2V0ICthCgojIE5DQ0wuIFRoZSBzZWNvbmQgIj0iIGFza3MgZm9yIGV4YWN0IG5hbWVzOyB3aXRob3V0IGl0IG1seDVfMSBhbHNvIG1hdGNoZXMgbWx4NV8xMC4KTkNDTF9JQl9IQ0E9PW1seDVfMAoKIyBOVlNITUVNLiBuYW1lOnBvcnQ6Y291bnQsIGZvciBvbmUgcHJvY2VzcyBhIEdQVSwgaW4gR1BVIG9yZGVyLgpOVlNITUVNX0VOQUJMRV9OSUNfUEVfTUFQUElORz0xCk5WU0hNRU1fSENBX1BFX01BUFBJTkc9bWx4NV8wOjE6MQoKIyBNU0NDTCsrLiBFbnRyeSBuIHNlcnZlcyB0cmFuc3BvcnQgSUJuLCBhbmQgc28gR1BVIG4uCk1TQ0NMUFBfSENBX0RFVklDRVM9bWx4NV8wCg==</entry>
  </sysinfo>
  <os firmware="efi">
    <type arch="x86_64" machine="pc-q35-7.2">hvm</type>
    <firmware>
      <feature enabled="no" name="secure-boot"/>
    </firmware>
    <boot dev="hd"/>
    <boot dev="cdrom"/>
  </os>
  <features>
    <acpi/>
    <apic/>
  </features>
  <cpu mode="host-passthrough" check="none">
    <topology sockets="2" cores="1" threads="2"/>
    <cache mode="passthrough"/>
    <maxphysaddr mode="passthrough"/>
    <numa>
      <cell id="0" cpus="0-1" memory="4" unit="GiB">
        <distances>
          <sibling id="0" value="10"/>
          <sibling id="1" value="21"/>
        </distances>
      </cell>
      <cell id="1" cpus="2-3" memory="4" unit="GiB">
        <distances>
          <sibling id="0" value="21"/>
          <sibling id="1" value="10"/>
        </distances>
      </cell>
    </numa>
  </cpu>
  <clock offset="utc"/>
  <pm>
    <suspend-to-mem enabled="no"/>
    <suspend-to-disk enabled="no"/>
  </pm>
  <devices>
    <disk type="file" device="disk">
      <driver name="qemu" type="qcow2" cache="none" discard="unmap" iothread="1"/>
      <source file="/images/kept.img"/>
      <target dev="vda" bus="virtio"/>
    </disk>
    <disk type="file" device="cdrom">
      <driver name="qemu" type="raw"/>
      <source file="/images/seed.iso"/>
      <target dev="sda" bus="sata"/>
      <readonly/>
    </disk>
    <controller type="pci" index="0" model="pcie-root"/>
    <controller type="pci" index="1" model="pcie-root-port">
      <target chassis="1" port="16"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x0" multifunction="on"/>
    </controller>
    <controller type="pci" index="2" model="pcie-root-port">
      <target chassis="2" port="17"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x1"/>
    </controller>
    <controller type="pci" index="3" model="pcie-root-port">
      <target chassis="3" port="18"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x2"/>
    </controller>
    <controller type="pci" index="4" model="pcie-root-port">
      <target chassis="4" port="19"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x3"/>
    </controller>
    <controller type="pci" index="5" model="pcie-root-port">
      <target chassis="5" port="20"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x4"/>
    </controller>
    <controller type="pci" index="6" model="pcie-root-port">
      <target chassis="6" port="21"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x5"/>
    </controller>
    <controller type="pci" index="7" model="pcie-root-port">
      <target chassis="7" port="22"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x6"/>
    </controller>
    <controller type="pci" index="8" model="pcie-root-port">
      <target chassis="8" port="23"/>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x02" function="0x7"/>
    </controller>
    <controller type="pci" index="9" model="pcie-expander-bus">
      <target busNr="251">
        <node>0</node>
      </target>
      <address type="pci" domain="0x0000" bus="0x00" slot="0x03" function="0x0"/>
    </controller>
    <controller type="pci" index="10" model="pcie-root-port">
      <target chassis="10" port="0" hotplug="off"/>
      <address type="pci" domain="0x0000" bus="0x09" slot="0x00" function="0x0"/>
    </controller>
    <controller type="pci" index="11" model="pcie-switch-upstream-port">
      <address type="pci" domain="0x0000" bus="0x0a" slot="0x00" function="0x0"/>
    </controller>
    <controller type="pci" index="12" model="pcie-switch-downstream-port">
      <target chassis="12" port="0" hotplug="off"/>
      <address type="pci" domain="0x0000" bus="0x0b" slot="0x00" function="0x0"/>
    </controller>
    <controller type="pci" index="13" model="pcie-switch-downstream-port">
      <target chassis="13" port="8" hotplug="off"/>
      <address type="pci" domain="0x0000" bus="0x0b" slot="0x01" function="0x0"/>
    </controller>
    <controller type="usb" index="0" model="qemu-xhci"/>
    <controller type="virtio-serial" index="0"/>
    <interface type="bridge">
      <source bridge="br0"/>
      <model type="virtio"/>
    </interface>
    <serial type="pty"/>
    <console type="pty">
      <target type="serial"/>
    </console>
    <channel type="unix">
      <target type="virtio" name="org.qemu.guest_agent.0"/>
    </channel>
    <hostdev mode="subsystem" type="pci" managed="yes">
      <source>
        <address domain="0x0000" bus="0x03" slot="0x00" function="0x0"/>
      </source>
      <rom enabled="no"/>
      <alias name="ua-gpu-0000-03-00-0"/>
      <address type="pci" domain="0x0000" bus="0x0c" slot="0x00" function="0x0"/>
    </hostdev>
    <hostdev mode="subsystem" type="pci" managed="yes">
      <source>
        <address domain="0x0000" bus="0x04" slot="0x00" function="0x0"/>
      </source>
      <rom enabled="no"/>
      <address type="pci" domain="0x0000" bus="0x0d" slot="0x00" function="0x0"/>
    </hostdev>
    <memballoon model="none"/>
    <rng model="virtio">
      <backend model="random">/dev/urandom</backend>
    </rng>
  </devices>
  <commandline xmlns="http://libvirt.org/schemas/domain/qemu/1.0">
    <arg value="-fw_cfg"/>
    <arg value="name=opt/ovmf/X-PciMmio64Mb,string=524288"/>
  </commandline>
  <override xmlns="http://libvirt.org/schemas/domain/qemu/1.0">
    <device alias="ua-gpu-0000-03-00-0">
      <frontend>
        <property name="x-nv-gpudirect-clique" type="unsigned" value="0"/>
      </frontend>
    </device>
  </override>
</domain>
