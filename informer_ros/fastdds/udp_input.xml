<?xml version="1.0" encoding="UTF-8"?>
<!-- A publisher's default shared-memory segment is smaller than a frame, and we cannot enlarge it from here.
     So frames come in over UDP, into a large socket buffer, and results go out through a large segment of ours. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>informer_shm</transport_id>
      <type>SHM</type>
      <segment_size>25165824</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>informer_udp</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="informer" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>informer_shm</transport_id>
        <transport_id>informer_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
