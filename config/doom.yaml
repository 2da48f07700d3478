# The defaults of `./run doom` and doom.launch.py. Both add the shipped policy, unless rl_agent's
# `policy` is given.
doom_bridge:
  ros__parameters:
    dropout: 0.5
    episodes: 3
    seed: 0

cs_recovery:
  ros__parameters:
    method: auto
    type: sensor_msgs/msg/Image
    missing_value: 0.0  # The bridge sets lost pixels to zero.
