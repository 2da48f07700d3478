# A policy's answer to one observation.

# The header and episode of that observation.
std_msgs/Header header
uint32 episode

float32[] values
