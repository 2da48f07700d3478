# What the recovery did to one output message.

uint8 ARRIVED=0  # passed on unchanged
uint8 FILLED=1   # estimated
uint8 MISSING=2  # still missing: never seen, or absent for longer than max_gap

# The output message's header. For a type without one, the time at which it was received.
std_msgs/Header header

# How many messages went out before this one.
uint64 sequence

# True if the whole message was lost and the output stands in for it.
bool stand_in

# The channels' names. Empty where a channel is an index: arrays, beams and pixels.
string[] names

# ARRIVED, FILLED or MISSING for each channel, or for each pixel in row-major order.
uint8[] state

# The standard deviation of each channel's error: 0 if it arrived, NaN if unknown. Empty for images.
float32[] std
