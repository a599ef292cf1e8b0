<domain type="kvm"><name>tenant</name></domain>
