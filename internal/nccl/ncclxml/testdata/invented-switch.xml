<system version="1">
  <cpu numaid="1" arch="x86_64" vendor="AuthenticAMD" familyid="175" modelid="1">
    <pci busid="0000:c1:00.0" class="0x030000" link_speed="" link_width="0"><gpu dev="2"/></pci>
  </cpu>
  <cpu numaid="0" arch="x86_64" vendor="AuthenticAMD" familyid="175" modelid="1">
    <pci busid="0000:11:00.0" class="0x060400" vendor="0x1000" device="0xc030" subsystem_vendor="0x1000" subsystem_device="0x0072" link_speed="32.0 GT/s PCIe" link_width="16">
      <pci busid="0000:13:00.0" class="0x030200" vendor="0x10de" device="0x2330" link_speed="32.0 GT/s PCIe" link_width="16"><gpu dev="0"/></pci>
      <pci busid="0000:14:00.0" class="0x020000" link_speed="16 GT/s" link_width="8">
        <nic>
          <net name="mlx5_0" speed="200000" port="1"/>
          <net name="mlx5_1" speed="100000" port="1"/>
        </nic>
      </pci>
    </pci>
    <pci busid="0000:41:00.0" class="0x030200" vendor="0x10de" device="0x2330"><gpu dev="1"/></pci>
    <nic><net name="lo" speed="10000" port="0"/></nic>
  </cpu>
</system>
