# One sample of a vector of sensor channels.

std_msgs/Header header

# A change of episode clears the recovery's history.
uint32 episode

# NaN marks a missing value.
float32[] values

# The command applied since the previous sample. Empty if there is none.
float32[] command

# True if the sender waits for an answer to each sample. Then none is ever overdue.
bool lockstep
