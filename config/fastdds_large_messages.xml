<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS sends through 512 KB of shared memory by default, so camera frames are lost or late.
     This makes it 16 MB. It is the sender that needs it: give it to your camera driver too. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_messages" is_default_profile="true">
    <rtps>
      <!-- UDP is kept through the built-in transports. One declared here would stay open under
           ROS_LOCALHOST_ONLY, which replaces only the built-in ones. -->
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <!-- The built-in shared memory is twice this size. -->
      <sendSocketBufferSize>8388608</sendSocketBufferSize>
    </rtps>
  </participant>
</profiles>
