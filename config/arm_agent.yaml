# A policy with 18 inputs and 6 outputs, on an arm with a forward_command_controller.
# The observation is these terms in order. Each value is read as `value * scale + offset`.
observation:
  - topic: /joint_states/recovered  # The first topic sets the pace, unless the node has a `rate`.
    joints: &joints [joint1, joint2, joint3, joint4, joint5, joint6]
    fields: [position]
  - topic: /joint_states/recovered
    joints: *joints
    fields: [velocity]
    scale: 0.05  # As in training.
  - last_action: true  # The policy's own last output, before scale and offset.

# The command is `action * scale + offset`, clipped to the limits.
action:
  topic: /forward_position_controller/commands
  type: Float64MultiArray  # In the order of the controller's `joints` parameter.
  kind: position  # To stop, the last position is held. For velocity and effort, zero is sent.
  joints: *joints
  scale: 0.5
  offset: [0.0, -1.57, 1.57, 0.0, 0.0, 0.0]  # The pose for an action of zero.
  min: [-3.1, -3.1, 0.0, -3.1, -3.1, -3.1]  # Use your arm's own limits.
  max: [3.1, 0.0, 2.8, 3.1, 3.1, 3.1]
