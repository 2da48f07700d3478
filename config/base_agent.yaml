# A policy with 31 inputs and 2 outputs, on a base with a diff_drive_controller.
# The observation is these terms in order. Each value is read as `value * scale + offset`.
observation:
  - topic: /scan/recovered  # The first topic sets the pace, unless the node has a `rate`.
    sectors: 24  # The nearest range in each. No return reads as the scanner's range_max.
    angles: [-1.57, 1.57]  # Leave out what the scanner cannot see: a blind sector stops the robot.
    scale: 0.1
    max: 1.0
  - topic: /imu/data/recovered
    fields: [angular_velocity.z]
  - topic: /odom/recovered
    fields: [twist.twist.linear.x, twist.twist.angular.z]
  - topic: /goal_velocity  # A geometry_msgs/Twist, such as from a joystick.
    fields: [linear.x, angular.z]
    default: 0.0  # Silence here means "stand still", not a fault.
  - last_action: true

action:
  topic: /diff_drive_controller/cmd_vel
  type: TwistStamped  # For Jazzy and later. On Humble, cmd_vel_unstamped takes a Twist.
  frame_id: base_link
  fields: [linear.x, angular.z]
  scale: [0.5, 1.0]
  min: [-0.2, -1.0]  # The limits must include zero, which stops the base.
  max: [0.5, 1.0]
