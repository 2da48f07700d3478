# Recovery for an arm on ros2_control. A stream takes any parameter of the cs_recovery node.
streams:
  - input: /joint_states
    output: /joint_states/recovered  # The default: the input with /recovered added.
    # Knowing the command makes the fills better. Leave it out if there is none.
    command_topic: /forward_position_controller/commands
    max_gap: 0.1  # After this many seconds a silent joint is missing again, and the agent stops.
