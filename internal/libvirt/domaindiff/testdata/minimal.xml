<domain type='qemu'>
  <name>minimal</name>
  <memory>65536</memory>
  <os><type>hvm</type></os>
</domain>
