# Recovery for a mobile base. Each output is its input with /recovered added.
streams:
  - input: /scan
    max_gap: 0.3  # The world moves on: three scans at 10 Hz.
  - input: /imu/data
  - input: /odom
    command_topic: /diff_drive_controller/cmd_vel
