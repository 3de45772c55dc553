<?xml version="1.0" encoding="UTF-8"?>
<!-- Adds a shared-memory segment that holds several frames. Give it to a camera driver too. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>informer_shm</transport_id>
      <type>SHM</type>
      <segment_size>25165824</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="informer" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>informer_shm</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
