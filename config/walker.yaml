# The defaults of `./run walker` and walker.launch.py. Both add the shipped policy and model,
# unless rl_agent's `policy` or cs_recovery's `model` is given.
walker_bridge:
  ros__parameters:
    dropout: 0.5
    episodes: 3
    seed: 0

cs_recovery:
  ros__parameters:
    method: auto
    type: cs_msgs/msg/Observation
    max_gap: .inf  # At 90% dropout a channel is often silent for a whole window.
    stand_ins: false  # The bridge sends every step, even one of which nothing is left.
